"""A report never deletes or replaces a file that no report wrote, and one that fails changes nothing."""

import errno
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import analysis
from analysis.report import folder, pictures
from pipeline import InputError
from tests.analysis.support import dataset


@pytest.fixture(autouse=True)
def _one_figure(monkeypatch):
    monkeypatch.setattr(pictures, "FIGURES", {"gap": pictures.FIGURES["gap"]})


def write(path, formats=("svg",), power=0.5):
    n = 10 ** np.arange(3)
    return analysis.write_report(dataset(n, expected=[[n**power / 2]]), path, formats=formats)


def files_in(path):
    return {
        file.relative_to(path).as_posix(): file.read_bytes() for file in path.rglob("*") if file.is_file()
    }


@pytest.fixture
def earlier(tmp_path):
    """A folder with a report in every format."""
    return write(tmp_path, ["png", "svg", "pdf"], 0.9).parent


def test_a_report_replaces_an_earlier_one_wholly(earlier, tmp_path_factory):
    write(earlier)

    assert files_in(earlier) == files_in(write(tmp_path_factory.mktemp("fresh")).parent)


@pytest.mark.parametrize("name", ["gap.pdf", "gap.png"])
def test_the_users_own_figure_is_not_deleted(earlier, name):
    mine = earlier / "figures" / name
    Figure().savefig(mine)
    content = mine.read_bytes()

    write(earlier)
    write(earlier, power=0.6)

    assert mine.read_bytes() == content


@pytest.mark.parametrize("name", ["figures/gap.svg", "tables/ranking.csv", "report.html"])
def test_a_file_that_the_user_has_changed_is_not_replaced(earlier, name):
    edited = b"mine" if name == "report.html" else (earlier / name).read_bytes() + b"mine\r\n"
    (earlier / name).write_bytes(edited)
    before = files_in(earlier)

    with pytest.raises(InputError, match="would be lost"):
        write(earlier)

    assert files_in(earlier) == before


def test_nothing_is_written_through_a_link(tmp_path):
    (tmp_path / "report.html").symlink_to(tmp_path / "elsewhere")

    with pytest.raises(InputError, match="would be lost"):
        write(tmp_path)

    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize("is_first", [True, False])
def test_a_full_disk_changes_nothing_and_blocks_nothing(tmp_path, monkeypatch, is_first):
    if not is_first:
        write(tmp_path, power=0.9)
    before, write_bytes = files_in(tmp_path), Path.write_bytes

    def fail_on_the_page(path, content):
        if b"<!doctype html>" in content:
            path.write_text("")
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fail_on_the_page)
        with pytest.raises(InputError, match="No space left"):
            write(tmp_path)

    assert files_in(tmp_path) == before
    assert write(tmp_path).stat().st_size


def test_a_report_that_has_lost_its_manifest_is_left_alone(earlier):
    (earlier / folder.MANIFEST).unlink()
    before = files_in(earlier)

    with pytest.raises(InputError, match="would be lost"):
        write(earlier)

    assert files_in(earlier) == before


NAMES = st.sampled_from(["report.html", "figures/a.svg", "figures/a.pdf", "tables/a.csv"])
REPORT = st.tuples(st.sets(NAMES), st.none() | st.integers(0, 5))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(REPORT | NAMES, max_size=7))
def test_whatever_happens_the_users_files_survive_and_only_they_block_a_report(tmp_path_factory, events):
    """An event is the user writing a file, or a report that may be killed after so many renamings."""
    path, mine, replace = tmp_path_factory.mktemp("folder"), {}, Path.replace
    for step, event in enumerate(events):
        if isinstance(event, str):
            (path / event).parent.mkdir(exist_ok=True)
            (path / event).write_bytes(mine.setdefault(event, b"mine"))
            continue
        names, renamings = event
        left = iter(range(99 if renamings is None else renamings))
        contents = {name: b"%d" % step if name in names else None for name in NAMES.elements}
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Path, "replace", lambda *paths, left=left: (next(left), replace(*paths)))
            try:
                folder.write(path, contents)
                outcome = "written"
            except (InputError, StopIteration) as error:
                outcome = "refused" if isinstance(error, InputError) else "killed"
        found = files_in(path)
        assert (outcome == "refused") == bool(names & mine.keys())
        assert mine.items() <= found.items()
        if outcome == "written":
            assert found.keys() == {*names, *mine, folder.MANIFEST}
