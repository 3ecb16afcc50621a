"""A store says how it was made, and gives nothing away."""

import json
import shlex
from datetime import UTC, datetime
from importlib.metadata import version

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pipeline.cli import main
from pipeline.store.commands import command_line
from pipeline.store.location import Location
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


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://bucket/run@2/x.zarr", None),
        ("s3://bucket/12:30@home/x.zarr", None),
        ("sftp://ann@host:22/run@2/x.zarr", None),
        ("https://[::1]:8000/run@2/x.zarr", None),
        ("sftp://${oc.env:HOST}/run@2/x.zarr", None),
        ("results/run@2/why?.zarr", None),
        ("sftp://ann:secret@host/run@2/x.zarr", "sftp://host/run@2/x.zarr"),
        ("sftp://ann@uni.example:se/cret@host/x.zarr", "sftp://host/x.zarr"),
        ("simplecache::sftp://ann:secret@host/x.zarr", "simplecache::sftp://host/x.zarr"),
        ("sftp://a:secret@one/x.zarr,sftp://b:secret@two/x.zarr", "sftp://one/x.zarr,sftp://two/x.zarr"),
        ("https://token@host/run@2/x.zarr?signature=a@b", "https://host/run@2/x.zarr"),
        ("https://host?signature=a@b", "https://"),
    ],
)
def test_a_url_is_kept_and_shown_with_its_whole_path_and_no_secret(url, shown):
    assert shlex.split(command_line([f"store={url}"]))[1] == f"store={shown or url}"
    assert str(Location(url)) == (shown or url)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["sftp://ann:{}", "sftp://ann@uni.example:{}", "https://{}"]),
    st.text("XYZ019+/=:@%!?", max_size=12),
    st.text("abc2/@:.", max_size=12),
)
def test_any_login_is_left_out_of_a_url(login, secret, path):
    url = f"{login.format(f'Q{secret}Q')}@host/{path}"
    # Otherwise a host seems to come before the first /, and the URL reaches no store.
    assume("/" not in secret or ("@" not in secret and login.startswith("sftp")))
    kept = command_line([f"store={url}"])

    assert not set("QXYZ") & set(kept)
    assert set(secret) & set("/?") or kept.endswith(f"://host/{path}")


def test_the_answer_is_kept_and_can_be_changed_without_computing():
    run(answer={"measure": "gap"})
    assert json.loads(run().answer) == {"measure": "gap"}
    assert json.loads(run(answer={"measure": "regret"}).answer) == {"measure": "regret"}
