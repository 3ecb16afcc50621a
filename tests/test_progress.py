import re
import sys

import pytest

from pipeline.console import progress


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    return now


@pytest.mark.parametrize("terminal", [False, True])
def test_the_time_left_leaves_out_compiling(terminal, clock, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with progress.Progress(100) as shown:
        clock[0] += 34
        shown.advance(5)
        clock[0] += 16
        shown.advance(20)
        clock[0] += 5
        shown.refresh()

    printed = capsys.readouterr().err
    assert re.search("25%.*55 s gone, 55 s left", printed)
    assert ("\r" in printed) == terminal


def test_a_forecast_that_has_run_out_is_not_shown(clock, capsys):
    with progress.Progress(4) as shown:
        shown.advance(1)
        clock[0] += 1
        shown.advance(1)
        clock[0] += 60
        shown.refresh()

    assert capsys.readouterr().err == " 50% done, 61 s gone\n"


@pytest.mark.parametrize(("seconds", "shown"), [(0.5, True), (100, False)])
def test_quick_or_hidden_work_prints_nothing(seconds, shown, clock, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.Progress(2, shown) as steps:
        clock[0] += seconds
        steps.advance(1)
        steps.refresh()

    assert capsys.readouterr() == ("", "")
