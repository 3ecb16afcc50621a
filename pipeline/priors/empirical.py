"""A prior fitted to the successes and trials of real arms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from scipy import special

from pipeline.checks import InputError
from pipeline.model import NOT_IDENTITY, content_hash
from pipeline.priors.base import Arms, Atoms, Floats, PowerTail, Prior
from pipeline.priors.discrete import Discrete
from pipeline.priors.families import Beta
from pipeline.priors.fitting.counts import Counts
from pipeline.priors.fitting.counts_file import CountsFile, RowChoice, listed_rows, read_counts
from pipeline.priors.fitting.counts_header import Columns
from pipeline.tables import Source

if TYPE_CHECKING:
    from pipeline.priors.fitting.npmle import Fit

# Part of the identity. Raise it whenever the same counts would give another law, so no store mixes two.
FIT_VERSION = 2
_FEW_ARMS = 5


@dataclass(frozen=True)
class Empirical(Prior):
    """The law of θ behind a file, or a DataFrame, of counts. It is known by its counts, and not by its path.

    `fit="npmle"` assumes no shape, and `fit="beta"` a Beta law, whose c is 1. `successes`, `trials` and
    `failures` name the columns. A row is one arm. If an arm has several rows, such as one a day, `by` names
    the column, or the columns, that tell arms apart. In a frequency table, `count` names the column that says
    how many arms a row stands for. `sheet` picks a workbook's sheet. The table is read once: `law` holds the
    result, and travels with it.

    Four settings settle what a table leaves in doubt. `blank=0` reads a blank count as 0. `thousands` is
    "comma" or "point". `total_rows` lists rows to leave out, and `arm_rows` rows to keep, by their number or
    by a cell's text; `arm_rows="all"` keeps every row that is not in `total_rows`.
    """

    name = "empirical"
    path: Source = field(compare=False, metadata=NOT_IDENTITY)
    fit: str = "npmle"
    successes: str = field(default="successes", compare=False, metadata=NOT_IDENTITY)
    trials: str | None = field(default="trials", compare=False, metadata=NOT_IDENTITY)
    failures: str | None = field(default="failures", compare=False, metadata=NOT_IDENTITY)
    count: str | None = field(default=None, compare=False, metadata=NOT_IDENTITY)
    thousands: str | None = field(default=None, compare=False, metadata=NOT_IDENTITY)
    total_rows: RowChoice = field(default=None, compare=False, metadata=NOT_IDENTITY)
    arm_rows: RowChoice = field(default=None, compare=False, metadata=NOT_IDENTITY)
    by: str | Sequence[str] | None = field(default=None, compare=False, metadata=NOT_IDENTITY)
    sheet: str | None = field(default=None, compare=False, metadata=NOT_IDENTITY)
    blank: int | None = field(default=None, compare=False, metadata=NOT_IDENTITY)
    data: str = field(init=False)
    law: Discrete | Beta = field(init=False, repr=False, compare=False, metadata=NOT_IDENTITY)
    _report: dict[str, object] = field(init=False, repr=False, compare=False, metadata=NOT_IDENTITY)

    def __post_init__(self) -> None:
        from pipeline.priors.fitting.npmle import fit_npmle

        if self.fit not in ("npmle", "beta"):
            raise InputError(f"fit={self.fit} is unknown. Use npmle or beta.")
        by = [self.by] if isinstance(self.by, str) or not isinstance(self.by, Sequence) else self.by
        names = tuple(str(name) for name in by if name is not None)
        columns = Columns(self.successes, self.trials, self.failures, self.count, names)
        settings = self.thousands, self.total_rows, self.arm_rows, self.sheet, self.blank
        read = read_counts(self.path, columns, *settings)
        counts = read.counts
        # Either fit reports how high the data reach, and that takes the fit which assumes no shape.
        shapeless = fit_npmle(counts)
        law = _discrete_law(shapeless) if self.fit == "npmle" else _beta_law(counts)
        digest = content_hash(f"{FIT_VERSION} {[column.tolist() for column in counts]}")
        report = _report(read, shapeless, law)
        self._set(data=f"[{counts.arms.sum():.0f} arms #{digest}]", law=law, _report=report)

    def __getstate__(self) -> dict[str, Any]:
        """Leave a DataFrame behind: a worker needs only the law."""
        return vars(self) | {"path": self._report["file"]} if hasattr(self.path, "columns") else vars(self)

    @property
    def c(self) -> float:  # type: ignore[override]
        return self.law.c

    def quantile(self, rank: Floats, worse: Floats) -> Arms:
        return self.law.quantile(rank, worse)

    def log_xi_moment(self, m: int) -> float:
        return self.law.log_xi_moment(m)

    def along_line(self, x: Floats) -> tuple[Floats, Floats]:
        return self.law.along_line(x)

    @property
    def atoms(self) -> Atoms | None:
        return self.law.atoms

    @property
    def power_tail(self) -> PowerTail | None:
        return self.law.power_tail

    def provenance(self) -> dict[str, object]:
        """Return the data's size, the fitted law, its c, the support for its top, and a summary in words."""
        return dict(self._report)


def _rounded(number: float) -> float:
    """Drop the digits that only the optimiser's stopping point decides, at both ends of a probability."""
    return round(1 - float(f"{1 - number:.7g}"), 15) if 0.9 < number < 1 else float(f"{number:.7g}")


def _discrete_law(fit: "Fit") -> Discrete:
    return Discrete(tuple(map(_rounded, fit.law.theta)), tuple(map(_rounded, fit.law.weight)))


def _beta_law(counts: Counts) -> Beta:
    from pipeline.priors.fitting.beta_binomial import fit_beta

    if counts.trials.max() == 1 or not counts.failures.any():
        lack = "no arm has two trials" if counts.trials.max() == 1 else "no arm has a failure"
        raise InputError(f"fit=beta cannot find a spread, as {lack}. Use more data, or fit=npmle.")
    return Beta(*map(_rounded, fit_beta(counts)))


def _report(read: CountsFile, shapeless: "Fit", law: Discrete | Beta) -> dict[str, object]:
    counts, totals, file, sheet, repeats_names = read
    source = file if sheet is None else f"sheet {sheet!r} of {file}"
    reach = _rounded(shapeless.law.theta[-1])
    weight = law.weights[-1] if isinstance(law, Discrete) else float(special.betaincc(law.a, law.b, reach))
    arms, trials = int(counts.arms.sum()), int((counts.arms * counts.trials).sum())
    top = {
        "theta": reach,
        "weight": weight,
        "arms": shapeless.top_arms,
        "trials": shapeless.top_trials,
        "uncapped_theta": float(shapeless.uncapped.theta[-1]),
    }
    opening = (
        f"Fitted to {arms:,} arms and {trials:,} trials in {source} (pooled rate {counts.pooled_rate:.3g})"
    )
    advice = " Names repeat: if an arm has several rows, set prior.by." if repeats_names else ""
    left_out = f" Left out as totals: {listed_rows(totals)}." if totals else ""
    parameters = {
        key: list(value) if isinstance(value, tuple) else value for key, value in law.parameters().items()
    }
    return {
        "file": file,
        "sheet": sheet,
        "arms": arms,
        "trials": trials,
        "successes": int((counts.arms * counts.successes).sum()),
        "total_rows": totals,
        "law": {"name": law.name, **parameters},
        "c": law.c,
        "top": top,
        "summary": f"{opening}: {_in_words(law, top)}{advice}{left_out}",
    }


def _in_words(law: Discrete | Beta, top: dict[str, float]) -> str:
    from pipeline.priors.fitting.beta_binomial import LARGEST

    support = f"about {_amount(top['arms'], 'arm')} and {_amount(top['trials'], 'trial')}"
    if isinstance(law, Beta):
        at_limit = law.a + law.b > 0.999 * LARGEST
        return (
            f"Beta({law.a:.4g}, {law.b:.4g})"
            + (", which is as narrow as a Beta prior can be" if at_limit else "")
            + f". Its c = 1 comes from the Beta family, not from the data, which need θ only up to "
            f"{top['theta']:.4g} (on {support}). The fit puts {top['weight']:.2g} of its weight above that, "
            "and long runs depend on this extrapolated tail."
        )
    thin = " That is little: treat regret and limits as rough." if top["arms"] < _FEW_ARMS else ""
    return (
        f"{_amount(len(law.values), 'atom')} with c = {law.c:.4g}, the lowest top that the data allow "
        f"(the uncapped maximum likelihood reaches {top['uncapped_theta']:.4g}). The atom at c has weight "
        f"{top['weight']:.2g} and rests on {support}.{thin} No data can rule out rarer, better arms."
    )


def _amount(number: float, noun: str) -> str:
    count = max(1, round(number))
    return f"{count:,} {noun}{'s' if count > 1 else ''}"
