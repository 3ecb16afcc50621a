"""What `Custom` and `Boundary` share: a user's function, which may be told the horizon."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.policies.horizons import Tuned
from pipeline.policies.user_rules.user_function import Setting, UserFunction

_TRIAL_HORIZONS = (1000, 10**6)


def trial_horizons(policy: Tuned) -> tuple[int, ...]:
    """Return the horizons at which a user's function is tried out when its policy is made."""
    return (policy.tuned_for or 1,) if policy.single_path else _TRIAL_HORIZONS


@dataclass(frozen=True, init=False)
class TunedRule(Tuned):
    function: UserFunction

    def _adopt(
        self,
        role: str,
        function: Callable[..., Any] | str,
        counts: tuple[str, ...],
        tuned_for: int | None,
        max_horizon: int | None,
        settings: dict[str, Setting | None],
        may_be_open: tuple[str, ...] = ("horizon",),
        policy_arguments: Mapping[str, Any] | None = None,
    ) -> None:
        """Set the fields. A setting that is named `tuned_for`, or as one of `policy_arguments`, takes it."""
        shared = {"tuned_for": tuned_for, **(policy_arguments or {})}
        adopted = UserFunction.adopt(role, function, counts, settings, shared, may_be_open)
        self._set(function=adopted, max_horizon=max_horizon)
        self._set(**{name: None if adopted.has_setting(name) else value for name, value in shared.items()})
        self.__post_init__()

    @property
    def rule(self) -> str:
        """The function's name."""
        return self.function.name

    @property
    def told_horizon(self) -> bool:
        return self.function.takes_horizon

    def parameters(self) -> dict[str, Any]:
        own = {name: value for name, value in super().parameters().items() if name != "function"}
        return {"rule": self.rule, **dict(self.function.settings), **own, "code": self.function.code}
