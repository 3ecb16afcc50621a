"""The user's own policy with recall: a score for each open arm, and one for a new arm."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pipeline.checks import InputError
from pipeline.model import content_hash
from pipeline.policies.horizons import Tuned
from pipeline.policies.recalling import RecallPolicy
from pipeline.policies.user_rules.tuned_rule import trial_horizons
from pipeline.policies.user_rules.user_function import Setting, UserFunction, setting_names

_SCORE_COUNTS, _FRESH_COUNTS = ("successes", "failures"), ("time", "arms", "total_successes")
_TRIAL_PULLS, _TRIAL_ARMS = 200, 10


@dataclass(frozen=True, init=False)
class Index(Tuned, RecallPolicy):
    """Pull the open arm of highest `score(successes, failures, **settings)`, the earliest on a tie.

    A new arm is opened and pulled if none is open, or if `fresh(time, arms, total_successes, **settings)` is
    higher still. Each is a function or its dotted name, and a setting goes to each one that names it. These
    are filled in, if they have no default and no value:

    - `horizon`, in either. The rule is tuned to each checkpoint, or once to `tuned_for`.
    - `time`, in `score`: the pulls so far. Every open arm is then scored before every pull.

    `max_horizon` stops the replicates early.
    """

    name = "index"
    sampler = "index"
    description = (
        "Pulls the open arm that the user's function scores highest, or a new arm if that is higher."
    )
    score: UserFunction
    fresh: UserFunction

    def __init__(
        self,
        score: Callable[..., Any] | str,
        fresh: Callable[..., Any] | str,
        *,
        tuned_for: int | None = None,
        max_horizon: int | None = None,
        **settings: Setting | None,
    ) -> None:
        roles = {
            "score": (score, _SCORE_COUNTS, ("time", "horizon")),
            "fresh": (fresh, _FRESH_COUNTS, ("horizon",)),
        }
        names = {role: setting_names(role, given, counts) for role, (given, counts, _) in roles.items()}
        known = dict.fromkeys(names["score"] + names["fresh"])
        if unknown := sorted(settings.keys() - known):
            raise InputError(
                f"Neither function has a setting {unknown[0]}. They have: {', '.join(known) or 'none'}."
            )
        for role, (given, counts, may_be_open) in roles.items():
            own = {name: value for name, value in settings.items() if name in names[role]}
            adopted = UserFunction.adopt(role, given, counts, own, {"tuned_for": tuned_for}, may_be_open)
            self._set(**{role: adopted})
        self._check_settings([name for name in names["score"] if name in names["fresh"]])
        self._set(tuned_for=None if "tuned_for" in known else tuned_for, max_horizon=max_horizon)
        self.__post_init__()
        compiled = self.score.compiled(float), self.fresh.compiled(float)
        for horizon in () if self.is_random else trial_horizons(self):
            self._try_out(*compiled, horizon)

    def _check_settings(self, shared: list[str]) -> None:
        """A label, and a store, have one value for each name."""
        for name in ("score", "fresh"):
            if name in self._settings:
                raise InputError(f"{self.rule} has a setting called {name}, which is reserved. Rename it.")
        for name in shared:
            if dict(self.score.settings).get(name) != dict(self.fresh.settings).get(name):
                raise InputError(
                    f"{self.score.name} and {self.fresh.name} differ in their default for {name}. "
                    "Give them the same one, or rename one of the two."
                )

    @property
    def _settings(self) -> dict[str, Setting]:
        return dict(self.score.settings + self.fresh.settings)

    @property
    def rule(self) -> str:
        """The functions' names."""
        return f"{self.score.name} or {self.fresh.name}"

    @property
    def is_random(self) -> bool:
        return self.score.frozen.is_random or self.fresh.frozen.is_random

    @property
    def rescores(self) -> bool:
        """Such a score can change while its arm waits."""
        return self.score.reads("time") or self.score.frozen.is_random

    @property
    def told_horizon(self) -> bool:
        return self.score.takes_horizon or self.fresh.takes_horizon

    def parameters(self) -> dict[str, Any]:
        own = {name: value for name, value in super().parameters().items() if name not in ("score", "fresh")}
        code = content_hash(self.score.code + self.fresh.code)
        return {"score": self.score.name, "fresh": self.fresh.name, **self._settings, **own, "code": code}

    def _try_out(self, score: Any, fresh: Any, horizon: int) -> None:
        """Play the first pulls, to catch a function that raises, or that compiling changes."""

        def answer(function: UserFunction, compiled: Any, counts: tuple[int, ...]) -> float:
            value = function.agreed_answer(compiled, counts, horizon=horizon, time=time)
            if math.isnan(value):
                raise InputError(
                    f"{function.call_text(counts, horizon=horizon, time=time)} is NaN. Return a number."
                )
            return float(value)

        coin, arms, total_successes = random.Random(0), list[tuple[int, int]](), 0
        for time in range(_TRIAL_PULLS):
            scores = [answer(self.score, score, counts) for counts in arms]
            if not arms or answer(self.fresh, fresh, (time, len(arms), total_successes)) > max(scores):
                if len(arms) == _TRIAL_ARMS:
                    break
                pulled, arms = len(arms), [*arms, (0, 0)]
            else:
                pulled = scores.index(max(scores))
            success = coin.random() < (pulled * 7 % _TRIAL_ARMS + 0.5) / _TRIAL_ARMS
            arms[pulled] = arms[pulled][0] + success, arms[pulled][1] + (not success)
            total_successes += success
