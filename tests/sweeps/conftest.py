import pytest

from pipeline.sweeps import open_store, plan
from tests.sweeps.support import LONG_SWEEP, command


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_blocks(monkeypatch):
    """Four replicates to a chunk, so that a small sweep has several."""
    monkeypatch.setattr(plan, "_block_rows", lambda request, seconds: 4)


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """LONG_SWEEP's dataset, from one inline run."""
    folder = tmp_path_factory.mktemp("undisturbed")
    done = command(*LONG_SWEEP, "cluster=inline", "store=s.zarr", cwd=folder)
    assert done.returncode == 0, done.stderr
    return open_store(folder / "s.zarr").compute()
