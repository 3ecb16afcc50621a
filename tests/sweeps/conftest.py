import pytest

from pipeline.sweeps import plan


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_blocks(monkeypatch):
    """Four replicates to a chunk, so that a small sweep has several."""
    monkeypatch.setattr(plan, "_block_rows", lambda request, seconds: 4)
