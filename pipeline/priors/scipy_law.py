"""Any scipy.stats law on [0, 1] as a prior.

A continuous law is tabulated once, and the table is the prior from then on: workers need none of the user's
code, and no quantile needs root-finding.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logsumexp

from pipeline.checks import InputError, real_number
from pipeline.model import content_hash
from pipeline.priors.base import Arms, Atoms, Floats, PowerTail, Prior
from pipeline.priors.discrete import Discrete
from pipeline.priors.families import beta_tail
from pipeline.priors.law_table import LawTable, curve, tabulated

_FLAT_AT_THE_TOP = {"uniform", "powerlaw", "truncnorm", "truncexpon", "loguniform", "bradford"}
_MOMENT_EDGES = np.linspace(-100, 40, 561)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


@dataclass(frozen=True, init=False)
class Scipy(Prior):
    """θ has this scipy.stats law: a distribution object, or a name such as "triang" with its parameters.

    The user can state that P(c − θ < ε) ~ tail_alpha · ε^tail_beta, which no table can prove.

    >>> Scipy("triang", c=0.25, scale=0.8).label
    'scipy(law=triang, c=0.25, loc=0, scale=0.8)'
    """

    name = "scipy"
    resolution = 1e-15
    law: str
    settings: tuple[tuple[str, Any], ...]
    tail_alpha: float | None
    tail_beta: float | None
    _content: LawTable | Discrete = field(compare=False, repr=False)
    _tail: PowerTail | None = field(compare=False, repr=False)

    def __init__(
        self, law: Any, *, tail_alpha: float | None = None, tail_beta: float | None = None, **parameters: Any
    ) -> None:
        law, low, high = frozen_law(law, parameters, example="triang")
        # loc + scale·b can round to just beyond an end.
        if not (low > -1e-12 and high < 1 + 1e-12):
            raise InputError(
                f"The law lies on [{low:g}, {high:g}], and θ must lie in [0, 1]. Scale or truncate it."
            )
        with np.errstate(all="ignore"):
            content = _finite(law) or tabulated(law)
            self._set(_content=content, _tail=_known_tail(law, content))
        name, settings = _identity(law, content)
        self._set(law=name, settings=tuple(settings.items()), tail_alpha=None, tail_beta=None)
        if tail_alpha is not None or tail_beta is not None:
            self._state_tail(tail_alpha, tail_beta)

    def _state_tail(self, alpha: object, beta: object) -> None:
        tail = PowerTail(
            real_number("tail_alpha", alpha, 0, ends="()"), real_number("tail_beta", beta, 0, ends="()")
        )
        if isinstance(self._content, Discrete):
            raise InputError("The law has an atom at c, and no power tail. Omit tail_alpha and tail_beta.")
        low, high, rank_odds, theta_odds = self._content
        shortfall, rank = (high - low) * expit(-theta_odds[0]), expit(rank_odds[0])
        if abs(math.log(rank / tail.alpha) - tail.beta * math.log(shortfall)) > math.log(2):
            raise InputError(
                f"The law has P(c − θ < {shortfall:.2g}) = {rank:.2g}, and the stated tail gives "
                f"{tail.alpha * shortfall**tail.beta:.2g}. Correct tail_alpha and tail_beta, or omit them."
            )
        self._set(tail_alpha=tail.alpha, tail_beta=tail.beta, _tail=tail)

    def parameters(self) -> dict[str, Any]:
        stated = {"tail_alpha": self.tail_alpha, "tail_beta": self.tail_beta} if self.tail_beta else {}
        return {"law": self.law, **dict(self.settings), **stated}

    @property
    def c(self) -> float:  # type: ignore[override]
        return self._content.c if isinstance(self._content, Discrete) else self._content.high

    @property
    def atoms(self) -> Atoms | None:
        return self._content.atoms if isinstance(self._content, Discrete) else None

    @property
    def power_tail(self) -> PowerTail | None:
        return self._tail

    @cached_property
    def _theta_odds(self) -> Callable[[Floats], Floats]:
        assert isinstance(self._content, LawTable)
        return curve(self._content.rank_odds, self._content.theta_odds, self._tail)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_theta_odds"}

    def quantile(self, rank: Floats, worse: Floats) -> Arms:
        if isinstance(self._content, Discrete):
            return self._content.quantile(rank, worse)
        odds = self._theta_odds(np.log(rank.clip(1e-300)) - np.log(worse.clip(1e-300)))
        width = self.c - self._content.low
        return Arms(np.minimum(self._content.low + width * expit(odds), self.c), width * expit(-odds))

    def log_xi_moment(self, m: int) -> float:
        """Return log E[ξ^m], or NaN where the tail is unknown, as it may then be infinite."""
        if isinstance(self._content, Discrete):
            return self._content.log_xi_moment(m)
        if m == 0:
            return 0.0
        if self._tail is None:
            return math.nan
        if m >= self._tail.beta:
            return math.inf
        # No strip straddles a knot, and so none straddles a hole in the support.
        edges = np.union1d(_MOMENT_EDGES, self._content.rank_odds)
        radius = np.diff(edges)[:, None] / 2
        z = np.append(edges[0], edges[:-1, None] + radius * (1 + _NODES))
        # Beyond the first edge the integrand falls exponentially.
        weights = np.append(1 / (1 - m / self._tail.beta), radius * _WEIGHTS)
        log_xi = math.log(self.c / (self.c - self._content.low)) - log_expit(-self._theta_odds(z))
        return float(logsumexp(m * log_xi + log_expit(z) + log_expit(-z), b=weights))


def frozen_law(law: Any, parameters: dict[str, Any], example: str) -> tuple[Any, float, float]:
    """Return a law, or the one of this name, with its parameters filled in, and the ends of its support."""
    from scipy import stats

    given = law
    if isinstance(law, str):
        law = getattr(stats, law.removeprefix("scipy.stats."), None)
    if not (hasattr(law, "cdf") and hasattr(law, "support")):
        raise InputError(f"law={given!r} is no scipy.stats law. Use one, or its name, such as {example}.")
    try:
        law = law(**parameters) if callable(law) or parameters else law
        low, high = map(float, law.support())
    except (TypeError, ValueError) as error:
        shapes = getattr(law, "shapes", None)
        shifts = "loc" if hasattr(law, "pmf") else "loc and scale"
        wanted = f"{shapes}, and any {shifts}" if shapes else "the parameters in SciPy's manual"
        raise InputError(
            f"law={given!r} does not take {parameters}. Give {wanted}, each one number."
        ) from error
    if math.isnan(low) or math.isnan(high):
        raise InputError("The law's parameters are outside their range. See its page in SciPy's manual.")
    return law, low, high


def _finite(law: Any) -> Discrete | None:
    from scipy import stats

    family = getattr(law, "dist", law)
    if not isinstance(family, (stats.rv_discrete, getattr(stats, "Binomial", stats.rv_discrete))):
        return None
    low = float(law.support()[0])
    if hasattr(family, "xk"):
        return Discrete((family.xk + (low - family.xk[0])).tolist(), family.pk.tolist())
    values = np.arange(low, 1 + 1e-12)
    return Discrete(values.tolist(), law.pmf(values).tolist())


def named_parameters(law: Any) -> tuple[str, dict[str, float]] | None:
    """Return the name and parameters of one of SciPy's own families, if each parameter is one number."""
    from scipy import stats

    family: Any = getattr(law, "dist", law)
    original: Any = getattr(stats, str(getattr(family, "name", "")), None)
    if (
        not hasattr(original, "shapes")
        or type(original) is not type(family)
        or family.name == "poisson_binom"
    ):
        return None
    shifts = {"loc": 0} if hasattr(family, "pmf") else {"loc": 0, "scale": 1}
    names = [*(family.shapes or "").replace(",", " ").split(), *shifts]
    given = {**shifts, **dict(zip(names, law.args, strict=False)), **law.kwds}
    return family.name, {name: real_number(name, given[name]) for name in names}


def _identity(law: Any, content: LawTable | Discrete) -> tuple[str, dict[str, Any]]:
    if isinstance(content, Discrete):
        return content.name, content.parameters()
    numbers = np.concatenate([content[:2], content.rank_odds, content.theta_odds]).round(9) + 0.0
    return named_parameters(law) or ("tabulated", {"content": content_hash(str(numbers.tolist()))})


def _known_tail(law: Any, content: LawTable | Discrete) -> PowerTail | None:
    from scipy import stats

    if isinstance(content, LawTable) and type(getattr(law, "dist", law)) is stats.rv_histogram:
        density = float(law.pdf(content.high - 1e-13))
        return PowerTail(density, 1.0) if density > 0 else None
    name, p = named_parameters(law) or ("", {})
    if name in ("beta", "arcsine"):
        return beta_tail(p.get("a", 0.5), p.get("b", 0.5), p["scale"])
    if name == "triang" and p["c"] < 1:
        return PowerTail(1 / (1 - p["c"]) / p["scale"] ** 2, 2.0)
    if name == "triang" or name in _FLAT_AT_THE_TOP:
        density = float(law.pdf(law.support()[1] - 1e-14))
        return PowerTail(density, 1.0) if density > 0 else None
    return None
