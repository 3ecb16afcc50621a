"""A store says how it was made, and gives nothing away."""

import json
import shlex
from datetime import UTC, datetime
from importlib.metadata import version

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.cli import main
from pipeline.store.commands import command_line
from pipeline.sweeps import open_store
from tests.sweeps.support import files, run

SMALL = ["policy.k=range(1,3)", "horizon=100", "cluster=inline", "store=s.zarr", "optimum=false"]


def test_each_command_that_computes_is_kept_with_its_time_and_versions():
    began = datetime.now(UTC).replace(microsecond=0)
    first, second = [*SMALL, "replicates=2", "question='Which k, at ≤ 100 pulls?'"], [*SMALL, "replicates=3"]
    assert [main(words) for words in (first, second, first)] == [0, 0, 0]
    ds = run(horizon=100)
    kept = json.loads(ds.commands)

    assert [shlex.split(entry["command"])[1:] for entry in kept[:2]] == [first, second]
    assert kept[2]["command"].startswith("pipeline.sweep([beta(a=1, b=3, c=1), uniform(low=0, high=1)], [fix")
    assert "horizon=100, replicates=6, seed=0" in kept[2]["command"]
    assert len(kept) == 3
    assert all(began <= datetime.fromisoformat(entry["time"]) <= datetime.now(UTC) for entry in kept)
    assert f"numba {version('numba')}" in kept[0]["versions"]
    assert ds.question == "Which k, at ≤ 100 pulls?"


def test_no_file_holds_a_secret(monkeypatch):
    monkeypatch.setenv("MY_KEY", "from-the-environment")
    secrets = ["+storage_options.key=typed-key", "+storage_options.secret=${oc.env:MY_KEY}"]
    assert main([*SMALL, "replicates=1", *secrets]) == 0

    assert "+storage_options.key=***" in open_store("s.zarr").commands
    assert not [
        path for path, text in files("s.zarr").items() if b"typed-key" in text or b"from-the-e" in text
    ]


@pytest.mark.parametrize(
    "template",
    [
        "+storage_options.client_kwargs.aws_secret_access_key={}",
        "storage_options={{key:'{}'}}",
        "store=sftp://ann:{}@host/s.zarr",
        "store=https://{}@host/s.zarr",
        "store='s3://bucket/s.zarr?signature={}'",
        "cluster.address=tls://host:8786/{}",
        "++cluster={{address:'{}'}}",
        "+cluster.prologue=['export\tKEY={}']",
        "+a={} +b=${{a}} +storage_options.key=${{b}}",
        "+my_token={}",
        "hydra.sweeper.params.cluster.address=tls://host:8786/{}",
        "+hydra.sweeper.params.storage_options.key={}",
        "+word={} store=sftp://ann:${{word}}@host/s.zarr",
    ],
)
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(secret=st.text("XYZ019+/=:@%!?", min_size=4, max_size=20))
def test_a_secret_is_left_out_of_a_command_wherever_it_stands(template, secret):
    words = template.format(f"Q{secret}Q").split(" ")
    kept = command_line(["policy.k=2,3", *words, "cluster=slurm", "cluster.jobs=50"])

    assert not set("QXYZ") & set(kept)
    assert kept.startswith("longrun-sweep policy.k=2,3 ")
    assert kept.endswith(" cluster=slurm cluster.jobs=50")
