"""What every command does alike: its exit status, and output that survives a closed pipe or plain ASCII."""

import codecs
import contextlib
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import TextIO

from pipeline.checks import InputError
from pipeline.console.interrupts import exit_status, signals_interrupt

_SPELLINGS = {
    **{"×": "x", "·": "*", "−": "-", "–": "-", "—": "--", "…": "...", "±": "+/-", "√": "sqrt", "∞": "inf"},
    **{"≥": ">=", "≤": "<=", "≈": "~", "→": "->", "‘": "'", "’": "'", "“": '"', "”": '"', "\u00a0": " "},
    **{"α": "alpha", "β": "beta", "γ": "gamma", "θ": "theta", "ξ": "xi", "²": "^2", "³": "^3"},
}


def _spell_out(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    if "\udc80" <= character <= "\udcff":  # a byte of a file's name, which goes out as it came in
        return character.encode("ascii", "surrogateescape"), error.start + 1
    return _SPELLINGS.get(character) or character.encode("ascii", "backslashreplace"), error.start + 1


codecs.register_error("spell_out", _spell_out)


def _discard_output(stream: TextIO) -> None:
    """Send the rest to nowhere. Python would otherwise complain again as it exits."""
    with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def _print(text: str, stream: TextIO | None) -> None:
    if stream is None:  # it was closed before Python started
        return
    try:
        print(text, file=stream, flush=True)
    except OSError:
        _discard_output(stream)


def say(text: str) -> None:
    """Print a line on stdout. If nobody reads it any more, as after `| head`, the work goes on."""
    _print(text, sys.stdout)


def remark(text: str) -> None:
    """Print a line on stderr, as `say` does on stdout."""
    _print(text, sys.stderr)


def run_command(command: Callable[[list[str]], int | None], arguments: Sequence[str] | None) -> int:
    """Run `command` on its arguments, by default the process's, and return the exit status.

    That is the command's own, 2 for bad input, or 128 plus the number of the signal that stopped it.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="spell_out")
    try:
        with signals_interrupt():
            status = command(list(sys.argv[1:] if arguments is None else arguments)) or 0
    except InputError as error:
        remark(str(error))
        status = 2
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE
    except KeyboardInterrupt as interruption:
        status = exit_status(interruption)
    finally:
        delivered = _flush()
    if status > 128 and arguments is None:
        # An abandoned thread may be inside a kernel or the compiler, under which Python must not shut down.
        os._exit(status)
    return status or (0 if delivered else 128 + signal.SIGPIPE)


def _flush() -> bool:
    """Say whether all the output was taken."""
    delivered = True
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            _discard_output(stream)
            delivered = False
    return delivered
