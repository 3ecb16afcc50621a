"""The report's figures: which are drawn, and what they mean."""

import contextlib
import io
import re
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

import matplotlib.style
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from analysis import figures
from analysis.figures.layout import NothingToDraw


class About(NamedTuple):
    title: str
    caption: str
    tables: tuple[str, ...] = ("curves",)  # those that hold its numbers
    arguments: tuple[float, ...] = ()  # of its function, after the sweep


UNLUCKY = 0.95  # the quantile of a single run's gap that is drawn


# Each is a function of `analysis.figures`, and the name of its file.
FIGURES = {
    "gap": About(
        "How fast the gap closes",
        "The gap is c less the average reward, so lower is better. A straight line is a power law, and a "
        "level one has stopped improving.",
        ("curves", "cells"),
    ),
    "regret_over_least": About(
        "Regret as a multiple of the least possible",
        "No true mean lies below 1. A level line has the best possible rate, and a rising one falls ever "
        "further behind.",
    ),
    "excess_regret": About(
        "Regret in excess of the least possible",
        "The most successes that a better policy could win back. This tells policies apart where every "
        "ratio is near 1.",
    ),
    "best_policy_map": About(
        "The best policy at each horizon",
        "The policy of least mean regret, among those swept.",
        ("best_policy",),
    ),
    "best_k": About(
        "The best k for each horizon",
        "The k that gives Fixed run the least mean regret, among those swept.",
        ("best_k",),
    ),
    "limits": About(
        "Where each k ends up",
        "The limit of Fixed run's average reward rises towards c with k, but a large k is slow to reach it.",
        ("cells", "curves"),
    ),
    "m_distributions": About(
        "The laws of M side by side",
        "The gap of Random run alone. An arrow at the right marks the limit of a law that is not optimal.",
    ),
    "average_reward": About("Average reward", "Successes per pull so far, so higher is better."),
    "distribution": About(
        "How much replicates differ",
        "The regret of single replicates at the horizon. A few unlucky ones can put the mean far above the "
        "median.",
        ("ranking",),
    ),
    "sample_paths": About(
        "Single replicates",
        "The average reward of single replicates, which can lie far from its mean.",
        ("sample_paths", "curves"),
    ),
    "gap_quantiles": About(
        "What a single run risks",
        "The gap that an unlucky run realises: one in twenty does worse.",
        ("gap_quantiles",),
        (UNLUCKY,),
    ),
    "arm_gap": About(
        "How good the arm in use is",
        "How far the arm that makes the n-th pull falls short of c: the median over the replicates. "
        "Zigzags are sampling noise.",
        ("arm_gap",),
    ),
    "poor_share": About(
        "Pulls on poor arms",
        "Under a policy that is optimal in the limit, the share of pulls on arms with θ ≤ c/2 tends to 0.",
    ),
    "local_slopes": About(
        "The slope of the gap",
        "A power law settles at its exponent. A logarithmic law creeps up to 0, and a gap that levels off "
        "runs there.",
    ),
    "regret_over_bound": About(
        "Regret as a multiple of the asymptotic bound",
        "The yardstick that the literature uses. It is known only where c = 1 and the prior has a power "
        "tail there.",
    ),
}
# Without these, SVG files carry random names and the date, and so differ from run to run.
_REPEATABLE = {"svg.hashsalt": "longrun"}
_SAVING: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"pil_kwargs": {"compress_level": 2}},  # the default takes as long as the drawing
}
# In inches. A phone shows this at about its true size.
PHONE_WIDTH = 3.75


class Picture(NamedTuple):
    name: str
    about: About
    images: dict[str, bytes]  # by format
    inches_wide: float
    url: str
    # Of the same figure drawn for a phone. Only those that answer the question have one.
    phone_url: str = ""


def _url(image: bytes) -> str:
    """Return an SVG as a data URL, without its comments, names of groups, spacing and invisible digits."""
    svg = image[image.index(b"<svg") :].decode()
    svg = re.sub(r'<!--.*?-->|(?<=<g) id="[^"]*"', "", svg, flags=re.DOTALL)
    svg = re.sub(r"\.(?<=\d\d\.)(\d\d)\d+", r".\1", svg)  # from 10 up, which spares the scales of text
    svg = " ".join(svg.split()).replace("> <", "><").replace('"', "'")
    for sign in "%#<>&":
        svg = svg.replace(sign, quote(sign))
    return "data:image/svg+xml," + svg


def _images(figure: Figure, formats: Sequence[str]) -> dict[str, bytes]:
    # With its engine on, each file would lay the figure out afresh and draw it twice.
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    files = {kind: io.BytesIO() for kind in formats}
    for kind, file in files.items():
        figure.savefig(file, format=kind, **_SAVING[kind])
    return {kind: file.getvalue() for kind, file in files.items()}


def _picture(name: str, sweep: xr.Dataset, formats: Sequence[str], is_leading: bool) -> Picture:
    make = partial(getattr(figures, name), sweep, *FIGURES[name].arguments)
    figure = make()
    images = _images(figure, ["svg", *formats])
    picture = Picture(name, FIGURES[name], images, figure.get_figwidth(), _url(images["svg"]))
    if not is_leading:
        return picture
    for_phone = make(figsize=(PHONE_WIDTH, None))
    return picture._replace(phone_url=_url(_images(for_phone, ["svg"])["svg"]))


def _adds_nothing(name: str, sweep: xr.Dataset) -> bool:
    laws_of_m, policies = np.count_nonzero(sweep.get("m_dist_name", "") != ""), sweep.sizes["policy"]
    return {"m_distributions": laws_of_m in (0, 1, policies), "best_policy_map": policies == 1}.get(
        name, False
    )


def draw(sweep: xr.Dataset, leading: Sequence[str], formats: Sequence[str]) -> list[Picture]:
    """Draw each figure that applies, as SVG and in these formats. Those of `leading` come first."""
    pictures: list[Picture] = []
    # A user's matplotlibrc could ask for TeX, which would run their labels as code.
    with matplotlib.style.context(["default", _REPEATABLE]), warnings.catch_warnings():
        # The page's own text has the label in full.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for name in sorted(
            FIGURES, key=lambda name: leading.index(name) if name in leading else len(leading)
        ):
            if not _adds_nothing(name, sweep):
                with contextlib.suppress(NothingToDraw):
                    pictures.append(_picture(name, sweep, formats, name in leading or not pictures))
    return pictures
