"""What the report's tests share."""

import re
from html import unescape

import numpy as np

from tests.analysis.support import dataset

# Markup for HTML, a script block, matplotlib, plotly and a spreadsheet.
HOSTILE = [
    '=HYPERLINK("x")</script><!--<script>window.hacked=1</script>',
    "@$\\bad{$ <img src=x onerror='window.hacked=1'> <b>%{y}</b> &amp; --> {0}",
]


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
