"""Writes a report's folder."""

import io
import warnings
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

import matplotlib.style
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from analysis import figures
from analysis.figures.layout import NothingToDraw
from analysis.report import page
from analysis.report.study import Study, study
from pipeline.checks import InputError

PAGE = "report.html"
FORMATS = ("png", "svg", "pdf")
DEFAULT_FORMATS = ("png", "svg")
# Each is a function of `analysis.figures`, and the name of its file.
FIGURES = {
    "gap": (
        "How fast the gap closes",
        "Lower is better. A straight line is a power law; a level one has stopped improving.",
    ),
    "best_policy_map": (
        "The best policy at each horizon",
        "The policy of least mean regret, among those swept.",
    ),
    "regret_over_bound": (
        "Regret over the lower bound",
        "A level line has the best possible rate. A rising one falls ever further behind it.",
    ),
    "limits": (
        "Where each k ends up",
        "The limit of fixed_run rises to c with k, but a large k is slow to reach it.",
    ),
    "best_k": (
        "The best k for each horizon",
        "The k that gives fixed_run the least mean regret, among those swept.",
    ),
    "m_distributions": (
        "The M-distributions side by side",
        "The gap of random_run. An arrow at the right marks the limit of a law of M that is not optimal.",
    ),
    "local_slopes": (
        "Local slopes",
        "A power law settles at its exponent. A logarithmic law creeps up to 0, and a plateau runs there.",
    ),
    "poor_share": (
        "Pulls on poor arms",
        "Under an optimal policy the share of pulls on arms with θ ≤ c/2 tends to 0.",
    ),
    "sample_paths": (
        "Sample paths",
        "The average reward of single replicates, which can lie far from its mean.",
    ),
}
# Without these, SVG files carry random names and the date, and so differ from run to run.
_REPEATABLE = {"svg.hashsalt": "longrun"}
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def _image(figure: Figure, extension: str) -> bytes:
    image = io.BytesIO()
    with warnings.catch_warnings():
        # The page's own text has the label in full.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(image, format=extension, metadata=_NO_DATE.get(extension))
    return image.getvalue()


def _drawn(sweep: xr.Dataset) -> Iterator[tuple[str, Figure]]:
    laws_of_m = int((sweep["policy_name"] == "random_run").sum())
    for name in FIGURES:
        if name == "m_distributions" and laws_of_m in (0, 1, sweep.sizes["policy"]):
            continue
        if name == "best_policy_map" and sweep.sizes["policy"] == 1:
            continue
        try:
            yield name, getattr(figures, name)(sweep)
        except NothingToDraw:
            continue


def _csv(table: pd.DataFrame) -> bytes:
    """Return CSV in which a spreadsheet takes no text for a formula, and reads θ as θ."""
    texts = table.select_dtypes(exclude=["number", "bool"])
    safe = table.assign(
        **{name: texts[name].astype(str).str.replace(r"^(\s*[-=+@])", r"'\1", regex=True) for name in texts}
    )
    return safe.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")


def _contents(found: Study, title: str, formats: Sequence[str]) -> dict[str, bytes | None]:
    """Return each file that a report can have: None for one that this report has not."""
    files: dict[str, bytes | None] = {f"figures/{name}.{kind}": None for name in FIGURES for kind in FORMATS}
    pictures = []
    # A user's matplotlibrc could ask for TeX, which would run their labels as code.
    with matplotlib.style.context(["default", _REPEATABLE]):
        for name, figure in _drawn(found.sweep):
            images = {kind: _image(figure, kind) for kind in dict.fromkeys(["svg", *formats])}
            files |= {f"figures/{name}.{kind}": images[kind] for kind in formats}
            pictures.append(page.Picture(name, *FIGURES[name], images["svg"]))
    files |= {
        f"tables/{name}.csv": None if table is None else _csv(table) for name, table in found.tables.items()
    }
    return {PAGE: page.render(found, title, pictures).encode(), **files}


def _check_ours(folder: Path, names: Sequence[str]) -> None:
    earlier = folder / PAGE
    ours = earlier.is_file() and f'content="{page.GENERATOR}"'.encode() in earlier.read_bytes()
    if not ours and (taken := [name for name in names if (folder / name).exists()]):
        raise InputError(
            f"{folder / taken[0]} is not from a report, and would be lost. Choose another folder."
        )


def save(found: Study, folder: Path, title: str, formats: Sequence[str]) -> Path:
    if unknown := set(formats) - set(FORMATS):
        raise InputError(f"The format {min(unknown)!r} is unknown. Use a list of {', '.join(FORMATS)}.")
    files = _contents(found, title, formats)
    try:
        _check_ours(folder, list(files))
        for name, content in files.items():
            if content is None:
                (folder / name).unlink(missing_ok=True)
            else:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
    except OSError as error:
        raise InputError(
            f"Cannot write the report to {folder}: {error.strerror}. Choose another folder."
        ) from None
    return folder / PAGE


def write_report(
    ds: xr.Dataset,
    folder: str | PathLike[str],
    title: str = "Sweep",
    formats: Sequence[str] = DEFAULT_FORMATS,
) -> Path:
    """Write report.html, figures/ and tables/ over any earlier report in `folder`. Return the page's path."""
    return save(study(ds), Path(folder), title, formats)
