"""Refuses a misspelt name, and says what was probably meant."""

import difflib
from collections.abc import Collection, Iterable

from pipeline.checks import InputError


def suggestion(word: str, known: Iterable[str], prefix: str = "") -> str:
    """Return a question that names the nearest known word, if one is near."""
    nearest = difflib.get_close_matches(word.lower(), sorted(known), n=1)
    return f" Did you mean {prefix}{nearest[0]}?" if nearest else ""


def refuse_unknown(owner: str, given: Iterable[object], known: Collection[str], prefix: str = "") -> None:
    if unknown := sorted(str(key) for key in given if key not in known):
        remedy = suggestion(unknown[0], known, prefix) or f" It has {', '.join(known)}."
        raise InputError(f"{owner} has no setting {unknown[0]}.{remedy}")
