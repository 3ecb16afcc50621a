"""Real processes, ended by real signals."""

import contextlib
import random
import signal
import time
from pathlib import Path

import psutil
import pytest

from pipeline.sweeps import open_store
from tests.sweeps.support import (
    LONG_SWEEP,
    SAMPLES,
    assert_same_cells,
    chunk_count,
    command,
    is_gone,
    listening_hosts,
    started,
    wait_for,
)


def assert_no_wrong_number(store, undisturbed):
    ds = open_store(store).compute()
    for name in (*SAMPLES, "expected_regret"):
        assert ((ds[name] == undisturbed[name]) | (ds[name].isnull() & (ds.status != "done"))).all()


def kill_at_a_random_moment(driver, store, victim, coin):
    """Say whether the kill landed. Moments go by the sweep's progress, whatever the machine's speed."""
    before, chunks = chunk_count(store), coin.choice([0, 1, 2, 4, 8])
    claims = Path(store, "bookkeeping/writers")
    wait_for(lambda: driver.poll() is not None or list(claims.glob(f"*_{driver.pid}_*.claim")))
    wait_for(lambda: driver.poll() is not None or chunk_count(store) >= before + chunks)
    time.sleep(coin.uniform(0, 0.2 if chunks else 1.5))
    with contextlib.suppress(psutil.NoSuchProcess, IndexError):
        workers = driver.children()
        if driver.poll() is None:
            (driver if victim == "driver" else coin.choice(workers)).kill()
            if victim == "driver":
                wait_for(lambda: all(map(is_gone, workers)))
            return True
    return False


@pytest.mark.heavy
def test_kills_change_no_number(undisturbed):
    kills = 50
    coin, landed, stores = random.Random(kills), 0, 0
    while landed < kills:
        store, status = f"{(stores := stores + 1)}.zarr", None
        while status != 0:
            with started(*LONG_SWEEP, "cluster.workers=2", f"store={store}") as driver:
                while landed < kills and driver.poll() is None:
                    victim = ("worker", "driver")[landed % 2]
                    if kill_at_a_random_moment(driver, store, victim, coin):
                        landed += 1
                        if victim == "driver":
                            break
                _, errors = driver.communicate(timeout=600)
                status = driver.returncode
            assert status in (0, -signal.SIGKILL), errors
            if Path(store, "zarr.json").exists():
                assert_no_wrong_number(store, undisturbed)
        assert_same_cells(open_store(store), undisturbed)
        assert not Path(store, "bookkeeping/writers").exists()


@pytest.mark.heavy
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_sweep_saves_its_work_and_leaves_no_process(number):
    arguments = (*LONG_SWEEP[:-1], "replicates=50000", "exact=false", "cluster.workers=1", "store=s.zarr")
    # A shell ignores SIGINT on behalf of its background jobs, as this test run may be.
    with started(*arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as driver:
        wait_for(lambda: chunk_count("s.zarr") and open_store("s.zarr").replicates_done.values.any())
        workers = driver.children(recursive=True)
        assert listening_hosts([driver, *workers]) == {"127.0.0.1"}
        if number == signal.SIGTERM:
            second = command(*arguments)
            assert second.returncode == 2
            assert f"Another sweep is writing to s.zarr: process {driver.pid}" in second.stderr
        driver.send_signal(number)
        _, errors = driver.communicate(timeout=120)

    assert driver.returncode == 128 + number
    assert errors.splitlines()[-1].startswith("Stopped. What was finished is saved")
    assert "Traceback" not in errors
    assert workers
    assert all(map(is_gone, workers))
    assert not Path("s.zarr/bookkeeping/writers").exists()
    assert "pending" in open_store("s.zarr").status.values
