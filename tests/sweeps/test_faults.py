import errno
import os
import shutil
import threading
import time
from pathlib import Path

import pytest
import xarray as xr

from pipeline import InputError, exact
from pipeline.derived import with_derived
from pipeline.store import lease
from pipeline.store.chunks import DamagedStore
from pipeline.store.lease import WRITERS, sole_writer
from pipeline.store.location import Location, StoreError
from pipeline.store.record import RECORD_KEY
from pipeline.sweeps import Request, SweepFailed, open_store, run_requests, work
from tests.sweeps.support import (
    HORIZON,
    POLICIES,
    PRIORS,
    SAMPLES,
    assert_same_cells,
    assert_simulated,
    count_replicates,
    files,
    run,
)

pytestmark = pytest.mark.usefixtures("small_blocks")


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def test_failing_cells_are_listed_and_stop_no_other(monkeypatch, capsys):
    sample_paths = work.sample_paths

    def failing(prior, policy, *rest, **limits):
        if policy == POLICIES[1]:
            raise ArithmeticError("no luck")
        return sample_paths(prior, policy, *rest, **limits)

    with monkeypatch.context() as patch:
        patch.setattr(work, "sample_paths", failing)
        status = run_requests([Request(PRIORS, POLICIES, HORIZON, 6, store="s.zarr")], {"name": "inline"})
        with pytest.raises(SweepFailed, match="2 cells failed"):
            run()
    errors, ds = capsys.readouterr().err, open_store("s.zarr").compute()

    assert status == 1
    assert all(f"growing_run on {prior.label}: ArithmeticError: no luck" in errors for prior in PRIORS)
    assert set(ds.status.sel(policy="growing_run").values) == {"failed"}
    assert set(ds.reason.sel(policy="growing_run").values) == {"ArithmeticError: no luck"}
    assert_simulated(ds, PRIORS, POLICIES[:1])
    simulated = count_replicates(monkeypatch)
    assert_simulated(run())
    assert {policy for _, policy, _ in simulated} == {"growing_run"}


def test_failing_curves_do_not_cost_the_replicates(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(exact, "exact_curves", lambda *_: 1 / 0)
        with pytest.raises(SweepFailed, match="4 cells failed"):
            run(exact=True)
    simulated = count_replicates(monkeypatch)

    assert_simulated(run())
    assert simulated == []


@pytest.mark.parametrize("room", [20, 120])
def test_a_full_disk_stops_the_sweep_clearly(room, monkeypatch):
    write, written = Location.write, []

    def filling(location, key, content):
        written.append(key)
        write(location, key, content if len(written) < room else content[:5])
        if len(written) >= room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Location, "write", filling)
        with pytest.raises(SweepFailed, match=r"Cannot write to s\.zarr: No space left on device"):
            run()

    assert not Path("s.zarr", WRITERS).exists()
    assert_simulated(run())


@pytest.mark.parametrize("harm", [flip_a_bit, Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_damaged_chunk_is_reported_and_alone_recomputed(harm, monkeypatch):
    run()
    harm(Path("s.zarr/arms/c.1.0.1.0"))

    with pytest.raises(DamagedStore, match=r"arms/c\.1\.0\.1\.0 is missing or corrupt.*repair=true"):
        open_store("s.zarr").arms.compute()
    simulated = count_replicates(monkeypatch)
    assert_simulated(run(repair=True))
    assert [number for *_, number in simulated] == [4, 5]


def test_plain_xarray_reads_no_wrong_number_from_a_corrupt_chunk():
    run()
    flip_a_bit(Path("s.zarr/successes/c.0.0.0.0"))
    with pytest.raises(ValueError, match="checksum"):
        xr.open_zarr("s.zarr").successes.compute()


@pytest.mark.parametrize(
    "array",
    [
        "expected_arms",
        "limit",
        "status",
        "n",
        "lower_bound",
        "bookkeeping/marks",
        "bookkeeping/curves_version",
    ],
)
def test_repair_restores_any_array(array):
    whole = run(exact=True).compute()
    flip_a_bit(next(Path("s.zarr", array).glob("c.*")))

    with pytest.raises(DamagedStore):
        open_store("s.zarr").compute()
    assert_same_cells(run(exact=True, repair=True), whole)


def test_repair_marks_damaged_cells_outside_the_request_as_pending():
    run()
    flip_a_bit(Path("s.zarr/arms/c.0.0.0.0"))
    ds = run(PRIORS[:1], repair=True).compute()

    assert ds.status.values.tolist() == [["pending", "done"], ["done", "done"]]
    assert_simulated(run())


@pytest.mark.parametrize(
    "patterns",
    [
        ["zarr.json"],
        ["**/zarr.json", "prior*/c.*", "policy*/c.*", "c/c.*"],
        [RECORD_KEY],
        [RECORD_KEY, "zarr.json"],
    ],
)
@pytest.mark.parametrize(
    "harm", [pytest.param(Path.unlink, marks=pytest.mark.heavy), lambda path: path.write_bytes(b"")]
)
def test_lost_metadata_is_rebuilt_by_a_sweep_of_any_part(patterns, harm, monkeypatch):
    whole = run(exact=True).compute()
    before, simulated = files("s.zarr"), count_replicates(monkeypatch)
    for pattern in patterns:
        for path in list(Path("s.zarr").glob(pattern)):
            harm(path)

    assert with_derived(open_store("s.zarr")).compute().identical(whole)
    run(PRIORS[:1], POLICIES[:1], exact=True)
    assert files("s.zarr") == before
    assert simulated == []


def test_labels_that_are_lost_with_their_copy_are_never_guessed():
    run()
    for key in (RECORD_KEY, "prior/c.0"):
        Path("s.zarr", key).write_bytes(b"")
    with pytest.raises(InputError, match="which cell is which"):
        run(repair=True)


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_plain_resume_recomputes_empty_and_missing_chunks(harm, monkeypatch, capsys):
    whole = run(exact=True).compute()
    for key in ("arms/c.1.0.1.0", "expected_regret/c.0.0.0", "verdict/c.0.0"):
        harm(Path("s.zarr", key))
    simulated = count_replicates(monkeypatch)
    run_requests([Request(PRIORS, POLICIES, HORIZON, 6, store="s.zarr", optimum=False)], {"name": "inline"})

    assert "3 damaged chunks" in capsys.readouterr().out
    assert {number for *_, number in simulated} == {4, 5}
    assert_same_cells(with_derived(open_store("s.zarr")), whole)


def test_data_reaches_the_disk_before_its_mark(monkeypatch):
    """A power cut keeps a file's bytes once it is flushed, and its new name once its folder is."""
    flushed, unflushed_names, marks_saved = set(), set(), []
    flush, move = Location.flush, Location.move

    def flushing(location, keys):
        flush(location, keys := list(keys))
        flushed.update(keys)
        unflushed_names.difference_update({key for key in unflushed_names if os.path.dirname(key) in keys})

    def moving(location, key, new_key):
        assert key in flushed
        if new_key.startswith(("status/c", "bookkeeping/marks/c", "bookkeeping/curves_version/c")):
            marks_saved.append(new_key)
            assert not [name for name in unflushed_names if name.startswith((*SAMPLES, "expected"))]
        move(location, key, new_key)
        unflushed_names.add(new_key)

    synced = []
    monkeypatch.setattr(os, "fsync", synced.append)
    monkeypatch.setattr(Location, "flush", flushing)
    monkeypatch.setattr(Location, "move", moving)
    run(exact=True)

    assert len(marks_saved) >= 6
    assert not [name for name in unflushed_names if WRITERS not in name]
    assert len(synced) >= len(files("s.zarr"))


def test_litter_blocks_no_sweep_and_is_left_alone():
    def drop_litter():
        Path("s.zarr", WRITERS).mkdir(parents=True, exist_ok=True)
        folders = [path for path in Path().rglob("*") if path.is_dir()]
        for folder in folders:
            (folder / ".DS_Store").write_bytes(b"Bud1")
        return folders

    drop_litter()
    run(replicates=2)
    folders = drop_litter()

    assert_simulated(run(repair=True))
    assert all((folder / ".DS_Store").exists() for folder in folders)


def test_more_replicates_are_not_built_on_a_corrupt_chunk():
    run()
    flip_a_bit(Path("s.zarr/successes/c.0.0.1.0"))
    assert_simulated(run(replicates=8), replicates=8)


def test_a_second_writer_is_refused():
    run(replicates=2)
    with sole_writer(Location("s.zarr")):
        before = files("s.zarr/successes")
        with pytest.raises(InputError, match=f"Another sweep is writing to s.zarr: process {os.getpid()}"):
            run()
        assert files("s.zarr/successes") == before
    assert_simulated(run())


def test_of_writers_that_start_together_never_two_go_ahead():
    holding, most, start = [], [], threading.Barrier(6)

    def contend():
        start.wait()
        try:
            with sole_writer(Location("s.zarr")) as held:
                holding.append(held)
                time.sleep(0.2)
                most.append(len(holding))
                holding.remove(held)
        except StoreError:
            pass

    Path("s.zarr", WRITERS, "keeps-the-folder").mkdir(parents=True)
    threads = [threading.Thread(target=contend) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert set(most) == {1}


@pytest.fixture
def elsewhere(monkeypatch):
    """Makes each claim look like another machine's, whose heart beats fast."""
    monkeypatch.setattr(lease, "_host", lambda: f"node{time.time_ns()}")
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(lease, "SILENCE_OF_THE_DEAD", 30)


def test_a_live_writer_on_another_machine_is_respected(elsewhere):
    with sole_writer(Location("s.zarr")), pytest.raises(InputError, match="Another sweep"):
        run()


@pytest.fixture
def asleep(elsewhere, monkeypatch):
    """The lease of a writer on another machine whose heartbeat has stopped."""
    monkeypatch.setattr(lease, "SILENCE_OF_THE_DEAD", 0.2)
    monkeypatch.setattr(lease, "_beat", lambda *_: None)
    with sole_writer(Location("s.zarr")) as held:
        yield held


def test_a_replaced_writer_cannot_write(asleep):
    run()
    with pytest.raises(StoreError, match="another sweep took it over"):
        asleep.publish({"successes/c.0.0.0.0": b"stale"})
    assert_simulated(open_store("s.zarr"))


def test_a_writer_replaced_between_its_check_and_its_write_cannot_write(asleep, monkeypatch):
    move = Location.move

    def after_a_whole_sweep(*arguments):
        monkeypatch.setattr(Location, "move", move)
        run()
        move(*arguments)

    monkeypatch.setattr(Location, "move", after_a_whole_sweep)
    with pytest.raises(StoreError, match="another sweep took it over"):
        asleep.publish({"successes/c.0.0.0.0": b"stale"})
    assert_simulated(open_store("s.zarr"))


def test_a_writer_cannot_write_to_a_new_store_at_its_path():
    with sole_writer(Location("s.zarr")) as old:
        shutil.rmtree("s.zarr")
        run(seed=1)
        with pytest.raises(StoreError, match="removed"):
            old.publish({"successes/c.0.0.0.0": b"stale"})
    assert_simulated(open_store("s.zarr"), seed=1)


@pytest.mark.parametrize("user", ["ann", "ann@uni.example"])
def test_credentials_are_neither_shown_nor_in_errors(monkeypatch, user):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "from-environment")
    options = {"client_kwargs": {"secret": "in-options"}, "endpoint_url": "http://127.0.0.1:9"}
    location = Location(f"memory://{user}:pass%2Fword@host/s.zarr?signature=in-query", options)

    with pytest.raises(StoreError) as raised, location.explaining("read"):
        raise ValueError(f"{location.url} pass/word {options} from-environment")

    assert str(raised.value).startswith("Cannot read memory://host/s.zarr: ValueError")
    assert "127.0.0.1:9" in str(raised.value)
    assert not [
        secret for secret in ("word", "in-query", "in-options", "from-env") if secret in str(raised.value)
    ]
