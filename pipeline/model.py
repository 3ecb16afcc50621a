"""What priors, policies and M-distributions share: parameters, a label and an identity."""

import hashlib
from dataclasses import dataclass, field, fields
from functools import cached_property
from numbers import Number
from operator import attrgetter
from typing import Any, ClassVar

from pipeline.checks import InputError
from pipeline.user_code import digest

# Field metadata for a setting that does not change the mathematics, such as a file's path.
NOT_IDENTITY = {"identity": False}
# Field metadata for a setting that many models share, which their labels give after their own.
LAST_IN_LABEL = {"last": True}
_LONGEST_LIST_IN_LABEL = 8


def content_hash(text: str) -> str:
    """Return a short digest that stands for data or code in a label."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def canonical(value: Any) -> str:
    """Return the one spelling of a parameter's value.

    >>> canonical(1.0), canonical((0.25, 1e-9)), canonical(True)
    ('1', '[0.25, 1e-09]', 'true')
    """
    if isinstance(value, Model):
        return value.label
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, tuple):
        listed = f"[{', '.join(map(canonical, value))}]"
        short = len(value) <= _LONGEST_LIST_IN_LABEL
        return listed if short else f"[{len(value)} numbers #{content_hash(listed)}]"
    if value is None or isinstance(value, str | Number):
        return str(value)
    # Printing any other object could leave out what tells it from another.
    return f"{type(value).__name__} #{digest(value)}"


class _KnownByLabel:
    """Keeps a user's subclass from holding anything that its label, or a cache, would miss."""

    _identity: Any = property(attrgetter("label"))

    def __setattr__(self, name: str, value: object) -> None:
        raise InputError(
            f"{type(self).__name__} sets {name}, which its label would miss. "
            f"Declare {name} as a field, and decorate the class with @dataclass(frozen=True)."
        )


@dataclass(frozen=True)
class Model(_KnownByLabel):
    """A frozen, hashable object that checks itself in `__post_init__`."""

    name: ClassVar[str]
    # As a field, the label enters every subclass's equality, and so the key of every cached table.
    _identity: str = field(init=False, repr=False, metadata=NOT_IDENTITY)

    def __post_init__(self) -> None:
        pass

    def _set(self, **checked: Any) -> None:
        """Replace fields with their checked, canonical values."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def parameters(self) -> dict[str, Any]:
        """Return the mathematical parameters. One that is None is left out."""
        ordered = sorted(fields(self), key=lambda f: f.metadata.get("last", False))
        named = ((f.name, getattr(self, f.name)) for f in ordered if f.metadata.get("identity", True))
        return {name: value for name, value in named if value is not None}

    @cached_property
    def label(self) -> str:
        """The readable identity, which also keys the random streams. A user's class adds its code's hash."""
        named = self.parameters()
        if not type(self).__module__.startswith("pipeline."):
            named = named | {"class": digest(type(self))}
        listed = ", ".join(f"{name}={canonical(value)}" for name, value in named.items())
        return f"{self.name}({listed})" if listed else self.name
