"""Keeps text settings as they were written. Hydra and YAML read 2024_001 and 1.10 as numbers."""

import re
from typing import Any

_TEXT_KEY = re.compile(
    r"""(hydra\.sweeper\.params\.)? \+* (
        store | question | experiment | cluster | prior | policy | m_dist | assumed
      | cluster\.(?!(jobs|cores|workers|memory|dashboard_port|death_timeout|job_cpu|ncpus|mem|tls|nanny)$)\w+
      | cluster\.scheduler_options\.(host|interface|contact_address)
      | (priors?|assumed|policies\.assumed)\.path
      | storage_options\.([\w.]*(key|key_id|secret|token|password|passphrase)|username|profile)
    )""",
    re.VERBOSE,
)
# These name a column or a sheet. But a prior of the user's own may have a count of the same name.
_NAME_KEY = re.compile(r"(.*\W)?(priors?|assumed)\.(sheet|by|successes|trials|failures|count)")
# A whole value, or a whole item of a sweep or a list.
_NUMERAL = re.compile(r"(^|[,\[]) *([-+]?(?:\.?\d[\d_.]*(?:e[-+]?[\d_]+)?|inf|nan)) *(?=$|[,\]])", re.I)


def _is_text(key: str, numeral: str) -> bool:
    is_count = re.fullmatch(r"0|[1-9]\d*", numeral)
    return bool(_TEXT_KEY.fullmatch(key) or (_NAME_KEY.fullmatch(key) and not is_count))


def with_text_quoted(key: str, value: str) -> str:
    """Return an override's value, with quotes round any text that Hydra would take for a number.

    >>> with_text_quoted("cluster.account", "2024_001"), with_text_quoted("seed", "2024_001")
    ("'2024_001'", '2024_001')
    """
    if re.search(r"""['"(){}\\]""", value):
        return value
    return _NUMERAL.sub(
        lambda found: f"{found[1]}'{found[2]}'" if _is_text(key, found[2]) else found[0], value
    )


def with_text_restored(value: Any, written: Any, key: str = "") -> Any:
    """Put back the text of a file's settings, given the same file with every value left as it was written."""
    if isinstance(value, dict) and isinstance(written, dict):
        return {
            name: with_text_restored(item, written.get(name), f"{key}.{name}".lstrip("."))
            for name, item in value.items()
        }
    if isinstance(value, list) and isinstance(written, list):
        return [with_text_restored(*pair, key) for pair in zip(value, written, strict=True)]
    is_misread = type(value) in (int, float) and isinstance(written, str) and _is_text(key, written)
    return written if is_misread else value
