"""Readable names for priors and policies, built from their parameters' coordinates.

A name is a list of pieces, each either words or mathematics. Whatever a user wrote is words, so no style
reads it as markup.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from string import Formatter
from typing import Literal, NamedTuple, get_args

import pandas as pd
import xarray as xr

from analysis import typography
from analysis.dataset import CELL, labels
from pipeline.checks import InputError
from pipeline.store import schema

Style = Literal["text", "matplotlib", "latex"]
Parameters = dict[str, float | str]

# How the field writes these families. Any other is its own name in words, and then its parameters.
_LAWS = {
    "empirical": "Empirical, {fit} fit",
    "uniform": "Uniform$({low}, {high})$",
    "beta": "Beta$({a}, {b})$",
    "logit_normal": "Logit-normal$({mu}, {sigma})$",
    "scipy": "SciPy {law}",
}
_FAMILIES = {
    "prior": _LAWS,
    "assumed": _LAWS,
    "policy": {
        "alpha_rate": "$α$-rate",
        "boundary": "Boundary ({rule})",
        "cbt": "CBT",
        "custom": "{rule}",
        "empirical_cbt": "Empirical CBT",
        "index": "Index ({score})",
        "k_failure": "${k}$-failure",
        "two_target": "Two-target",
        "ucb_air": "UCB-AIR",
    },
    "m_dist": {
        "constant": "$M = {k}$",
        "poisson": "$M − 1 ∼$ Poisson$({s})$",
        "tail": "$P(M > m) = α/Eξᵐ$",
        "mass": "$P(M = m) ∝ αᵐ/Eξᵐ⁻¹$",
        "table": "$M$ from a table",
    },
}
_PARTS = {"prior": {"prior": ""}, "policy": {"policy": "", "m_dist": "", "assumed": "assuming "}}
# How a parameter is written: at one value, where "" leaves it unsaid; or at any.
_AT_VALUE: dict[tuple[str, float | str], str] = {
    ("c", 1): "",
    ("clock", "pulls"): "pulls' clock",
    ("clock", "stay"): "stay's clock",
    ("recall", 0): "",
    ("recall", 1): "with recall",
    ("scale", 1): "",
    ("schedule", "linear"): "",
    ("schedule", "sqrt"): "$g(i) = √i$",
    ("schedule", "log"): "$g(i) = ln i$",
}
_AT_ANY_VALUE = {
    "alpha": "$α = {alpha}$",
    "beta": "$β = {beta}$",
    "discount": "$γ = {discount}$",
    "tuned_for": "tuned for $n = {tuned_for}$",
}
# Parameters that are hashes tell a reader nothing.
_HASHES = ("code", "content", "data")

_TEX_SYMBOLS = {
    "α": r"\alpha ",
    "β": r"\beta ",
    "γ": r"\gamma ",
    "ξ": r"\xi ",
    "∼": r"\sim ",
    "∝": r"\propto ",
}
_TEX_SYMBOLS |= {"×": r"\times ", "−": "-", "∞": r"\infty ", "±": r"\pm ", "√i": r"\sqrt{i}", "ln ": r"\ln "}
_RAISED = dict(zip(typography.RAISED, "-0123456789m", strict=True))
LATEX_WORDS = {letter: "\\" + letter for letter in "{}$&#_%"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


class _Piece(NamedTuple):
    text: str
    is_math: bool = False


_COMMA = _Piece(", ")


def _fields(template: str) -> set[str]:
    return {field for _, field, _, _ in Formatter().parse(template) if field}


def _value(value: float | str) -> _Piece:
    if isinstance(value, str):
        return _Piece(value)
    return _Piece(typography.number(value, 10).replace(",", ""), is_math=True)


def _filled(template: str, parameters: Parameters) -> Iterator[_Piece]:
    for place, part in enumerate(template.split("$")):
        for literal, field, _, _ in Formatter().parse(part):
            yield _Piece(literal, is_math=place % 2 == 1)
            if field:
                yield _value(parameters[field])


def _parameter(name: str, value: float | str) -> list[_Piece]:
    template = _AT_VALUE.get((name, value), _AT_ANY_VALUE.get(name))
    if template is not None:
        return list(_filled(template, {name: value}))
    if isinstance(value, str):
        return [_Piece(f"{name} {value}")]
    is_symbol = len(name) == 1 and name.isascii() and name.isalpha()
    return [_Piece(f"{name} = ", is_symbol), _value(value)]


def _model(prefix: str, family: str, parameters: Parameters) -> Iterator[_Piece]:
    template = _FAMILIES[prefix].get(family, "")
    if template and _fields(template) <= parameters.keys():
        yield from _filled(template, parameters)
    else:
        template, words = "", family.replace("_", " ")
        yield _Piece(words[:1].upper() + words[1:])
    for name in sorted(parameters.keys() - _fields(template) - set(_HASHES), key=_place_in_name):
        if pieces := _parameter(name, parameters[name]):
            yield from (_COMMA, *pieces)


def _place_in_name(parameter: str) -> tuple[bool, bool, str]:
    return parameter == "tuned_for", parameter != "schedule", parameter


def _columns(ds: xr.Dataset, dim: str, prefix: str) -> dict[str, list[float | str]]:
    """Return the coordinates with this prefix, each with a value for every label."""
    along, facts = ds.variables[dim].dims, schema.VARIABLES.keys() - {f"{prefix}_name"}
    return {
        name.removeprefix(f"{prefix}_"): ds.variables[name].values.reshape(-1).tolist()
        for name in map(str, ds.coords)
        if name.startswith(f"{prefix}_") and name not in facts and ds.variables[name].dims == along
    }


def _names(ds: xr.Dataset, dim: str) -> dict[str, list[_Piece]]:
    """Return each label's pieces, or the label itself where the coordinates do not single it out."""
    stored = labels(ds, dim)
    names: list[list[_Piece]] = [[] for _ in stored]
    for prefix, lead_in in _PARTS[dim].items():
        columns = _columns(ds, dim, prefix)
        for place, pieces in enumerate(names):
            given = {name: column[place] for name, column in columns.items()}
            given = {name: value for name, value in given.items() if pd.notna(value) and value != ""}
            if "name" in given and (pieces or prefix == dim):
                joint = [_COMMA, _Piece(lead_in)] if pieces else []
                pieces += [*joint, *_model(prefix, str(given.pop("name")), given)]
    uses = Counter(map(tuple, names))
    return {
        label: pieces if pieces and uses[tuple(pieces)] == 1 else [_Piece(label)]
        for label, pieces in zip(stored, names, strict=True)
    }


def as_tex(math: str) -> str:
    for symbol, command in _TEX_SYMBOLS.items():
        math = math.replace(symbol, command)
    raised = re.sub(
        f"[{''.join(_RAISED)}]+", lambda run: f"^{{{''.join(map(_RAISED.__getitem__, run[0]))}}}", math
    )
    return f"${' '.join(raised.split())}$"


def _written(pieces: list[_Piece], style: Style) -> str:
    if style == "text":
        return "".join(piece.text for piece in pieces)
    escapes = str.maketrans(LATEX_WORDS if style == "latex" else {"$": r"\$"})
    runs = groupby((piece for piece in pieces if piece.text), key=lambda piece: piece.is_math)
    joined = ((is_math, "".join(piece.text for piece in run)) for is_math, run in runs)
    return "".join(as_tex(text) if is_math else text.translate(escapes) for is_math, text in joined)


def name_parts(ds: xr.Dataset, dim: str) -> dict[str, list[str]]:
    """Return each label's readable name as its family and then its parameters, which commas would join."""
    return {
        label: [
            _written(list(part), "text")
            for is_comma, part in groupby(pieces, lambda piece: piece is _COMMA)
            if not is_comma
        ]
        for label, pieces in _names(ds.coords.to_dataset(), dim).items()
    }


def readable_labels(ds: xr.Dataset | xr.DataArray, style: Style = "text") -> dict[str, str]:
    """Return a readable name for each prior and policy of a sweep or of a result, under its stored label.

    `random_run(m_dist=tail(alpha=1))` becomes "Random run, P(M > m) = α/Eξᵐ, α = 1". The style "text" is
    plain Unicode, "matplotlib" is for a figure's `labels`, and "latex" is for a table. Names are distinct: a
    label that the coordinates cannot tell from another stays as it is.
    """
    if style not in get_args(Style):
        raise InputError(f"style={style!r} is unknown. Use text, matplotlib or latex.")
    if not isinstance(ds, xr.Dataset | xr.DataArray) or not any(dim in ds.coords for dim in CELL):
        raise InputError("This has no prior or policy to name. Use a sweep, or the result of an analysis.")
    coords = ds.coords.to_dataset()
    named = (_names(coords, dim) for dim in CELL if dim in coords.coords)
    return {label: _written(pieces, style) for names in named for label, pieces in names.items()}
