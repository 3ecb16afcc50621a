"""Overrides in Hydra's grammar, as axes of a grid."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, Glob, IntervalSweep, Override, RangeSweep
from hydra.errors import HydraException

from pipeline.checks import InputError
from pipeline.grid.text_settings import with_text_quoted
from pipeline.grid.tree import ABSENT, tidied

COMMAND_LINE = "the command line"
PARAMS = "hydra.sweeper.params"
_MOST_LISTED = 100_000


@dataclass(frozen=True)
class Steps:
    """A `range()` in exact decimals, which is counted without being listed.

    >>> list(Steps.between(0.1, 0.4, 0.1))
    [0.1, 0.2, 0.3]
    """

    start: Fraction
    step: Fraction
    count: int

    @classmethod
    def between(cls, start: float, stop: float, step: float) -> "Steps":
        first, end, stride = (Fraction(str(number)) for number in (start, stop, step))
        return cls(first, stride, math.ceil((end - first) / stride))

    def __iter__(self) -> Iterator[float]:
        scale = self.start.denominator * self.step.denominator
        first, stride = int(self.start * scale), int(self.step * scale)
        for scaled in range(first, first + self.count * stride, stride):
            yield scaled / scale if scaled % scale else scaled // scale


@dataclass(frozen=True)
class Axis:
    """A key and the values that it takes."""

    key: str
    values: tuple[Any, ...] | Steps
    prefix: str = ""  # "+" adds the key, "++" adds or sets it, and "~" deletes it
    source: str = COMMAND_LINE
    # A YAML list among a grid's keys: a sweep, unless the key itself holds a list.
    maybe_sweep: bool = False

    @property
    def section(self) -> str:
        return self.key.partition(".")[0]

    @property
    def count(self) -> int:
        return self.values.count if isinstance(self.values, Steps) else len(self.values)

    @property
    def where(self) -> str:
        """The words that place it in a message."""
        return "" if self.source == COMMAND_LINE else f" (in {self.source})"

    def against(self, current: Any) -> "Axis":
        """Settle what a YAML list means, now that the key's current value is known."""
        if not self.maybe_sweep:
            return self
        listed: Any = next(iter(self.values))
        holds_list = isinstance(current, list) or self.key == "checkpoints"
        if holds_list and not any(isinstance(item, list | str) for item in listed):
            return self
        if not listed:
            raise InputError(f"{self.key}=[]{self.where} is an empty sweep. List at least one value.")
        return replace(self, values=_distinct(listed), maybe_sweep=False)


def overlaid(*layers: Iterable[Axis]) -> dict[str, Axis]:
    """Return the last axis of each key. A key that an earlier layer adds needs no + again."""
    axes: dict[str, Axis] = {}
    for layer in layers:
        for axis in layer:
            earlier = axes.pop(axis.key, None)
            added = earlier is not None and "+" in earlier.prefix and axis.prefix != "~"
            axes[axis.key] = replace(axis, prefix="++") if added else axis
    return axes


def from_yaml(key: str, value: Any, source: str) -> Axis:
    """Read one line of a grid in a config file, where text is in the command line's grammar."""
    if isinstance(value, str) and value:
        return parse(f"{key}={value}", source)
    name = key.lstrip("+~")
    prefix = key.removesuffix(name)
    if prefix == "~":
        return Axis(name, (ABSENT if value in (None, "") else value,), prefix, source)
    return Axis(name, (tidied(value),), prefix, source, maybe_sweep=isinstance(value, list))


@lru_cache(maxsize=4096)
def parse(word: str, source: str = COMMAND_LINE) -> Axis:
    """Read one override, such as `policy.k=range(1,7)`."""
    left, equals, right = word.partition("=")
    key = left.lstrip("+~")
    axis = Axis(key, (ABSENT,), left.removesuffix(key), source)
    if not key or (not equals and axis.prefix != "~"):
        raise InputError(f"{word!r} is no override. Write key=value, with no spaces, such as policy.k=2.")
    try:
        override = _parser().parse_override(left + equals + with_text_quoted(key, right))
    except HydraException as error:
        # Hydra's grammar has no room for the accents, brackets and = signs of real paths and keys.
        if key in ("store", "prior.path", "assumed.path") or key.startswith("storage_options."):
            return replace(axis, values=(right,))
        shown = f"{left}=…" if axis.section == "storage_options" else word
        raise InputError(
            f"Cannot read {shown}{axis.where}. Write a value, a list [1,2] or a sweep such as 1,2,3 or "
            "range(1,7), and put other text in quotes that the shell keeps: \"key='text'\"."
        ) from error
    if key.startswith(f"{PARAMS}."):
        text = override.value()
        return parse(f"{key.removeprefix(f'{PARAMS}.')}={text if isinstance(text, str) else right}", source)
    return replace(axis, values=_values(override, f"{word}{axis.where}")) if equals else axis


def _values(override: Override, shown: str) -> tuple[Any, ...] | Steps:
    """Return an override's values. A `glob()` stays whole, for the group that it will match."""
    value = override.value()
    if isinstance(value, IntervalSweep):
        raise InputError(f"{shown} is continuous, and a grid is not. Use range(start,stop,step) or a list.")
    if isinstance(value, RangeSweep):
        return _steps(value, shown)
    if isinstance(value, ChoiceSweep):
        return _distinct([choice for item in value.list for choice in _choices(item, shown)])
    return (value if isinstance(value, Glob) else tidied(value),)


def _choices(item: Any, shown: str) -> Iterable[Any]:
    """Return what one item of a comma list stands for, as in `1,range(10,50,10)`."""
    if not isinstance(item, RangeSweep):
        return [Override._convert_value(item)]
    steps = _steps(item, shown)
    if steps.count > _MOST_LISTED:
        raise InputError(f"{shown} lists over {_MOST_LISTED:,} values. Shorten the range, or give it alone.")
    return steps


def _steps(sweep: RangeSweep, shown: str) -> Steps:
    assert sweep.start is not None
    assert sweep.stop is not None
    if sweep.step == 0 or not all(abs(number) < 1e308 for number in (sweep.start, sweep.stop, sweep.step)):
        raise InputError(f"{shown} never ends. Use finite numbers, and a step that is not 0.")
    steps = Steps.between(sweep.start, sweep.stop, sweep.step)
    if steps.count < 1:
        raise InputError(f"{shown} is empty. A range stops short of its end: range(1,4) is 1,2,3.")
    return steps


def _distinct(values: list[Any]) -> tuple[Any, ...]:
    return tuple({repr(value): value for value in tidied(values)}.values())


@cache
def _parser() -> OverridesParser:
    parser = OverridesParser.create()
    sort = parser.functions.functions["sort"]

    def sort_but_keep_ranges(*args: Any, **options: Any) -> Any:
        # A store orders its own cells, and Hydra changes a range's values when it turns one round.
        ranges = [given for given in (*args, *options.values()) if isinstance(given, RangeSweep)]
        return ranges[0] if ranges else sort(*args, **options)

    parser.functions.functions["sort"] = sort_but_keep_ranges
    return parser
