"""What the report's tests share."""

import re
from html import unescape

import numpy as np
import pytest
from matplotlib.text import Text

import pipeline
from analysis.typography import for_terminal
from pipeline.policies import FixedRun
from pipeline.priors import Uniform
from tests.analysis.support import dataset

# Markup for HTML, a script block, matplotlib, plotly and a spreadsheet.
HOSTILE = [
    '=HYPERLINK("x")</script><!--<script>window.hacked=1</script>',
    "@$\\bad{$ <img src=x onerror='window.hacked=1'> <b>%{y}</b> &amp; --> {0}",
]


def small_sweep(path, priors=None, policies=None, **options):
    options = {"horizon": 1000, "replicates": 20, "cluster": "inline", "progress": False} | options
    options.setdefault("optimum", False)
    return pipeline.sweep(priors or Uniform(), policies or FixedRun(2), store=path, **options)


def hostile_sweep():
    n = 10 ** np.arange(7)
    facts = dict.fromkeys(("rule_description", "rule_source"), ("policy", HOSTILE))
    facts["verdict_reason"] = (("prior", "policy"), [HOSTILE] * 2)
    made = '[{"command": "<img src=x>", "time": "<img src=x>", "versions": "<img src=x>"}]'
    ds = dataset(n, expected=[[n**0.5, n**0.7]] * 2, **facts).assign_coords(prior=HOSTILE, policy=HOSTILE)
    return ds.assign_attrs(question=HOSTILE[0], experiment=HOSTILE[1], commands=made)


def words_of(html):
    """Return the text that a reader of this page, or of a part of one, sees."""
    body = str(html).rpartition("</style>")[2].partition("<script")[0]
    apart = re.sub(r"</(td|th|dt|p|caption)>", " ", body)
    return " ".join(unescape(re.sub(r"<[^>]*>", "", apart)).split())


def value_of(text):
    """Return the number that a table shows, without its standard error."""
    return float(for_terminal(text).replace(",", "").replace("−", "-").partition(" ±")[0])


def clipped_text(figure):
    """Return what is written in a figure, but reaches beyond its edge."""
    drawn, draw = [], Text.draw
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, renderer: (drawn.append(text), draw(text, renderer)))
        figure.draw_without_rendering()
    shown = (text for text in drawn if text.get_visible() and text.get_text().strip())
    inside = figure.bbox.padded(1)
    return [
        text.get_text() for text in shown if inside.count_contains(text.get_window_extent().corners()) < 4
    ]
