"""Job scripts, and whole sweeps through a stand-in for PBS. test_services.py uses a real Slurm."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import dask
import pytest

from pipeline import InputError
from pipeline.clusters import choose_cluster, fleet
from pipeline.sweeps import SweepFailed
from tests.sweeps.stand_ins import installer
from tests.sweeps.support import assert_simulated, run

SETTINGS = {
    "cores": 4,
    "memory": "8GiB",
    "walltime": "1-02:30:00",
    "queue": "short",
    "account": "lab7",
    "interface": "lo",
    "directives": ["--extra=1"],
    "prologue": ["module load python"],
}
HEADERS = {
    "slurm": ("#SBATCH", "-p short", "-A lab7", "--cpus-per-task=4", "--mem=8G", "-t 26:30:00"),
    "pbs": ("#PBS", "-q short", "-A lab7", "-l select=1:ncpus=4:mem=8192MB", "-l walltime=26:30:00"),
    "sge": ("#$", "-q short", "-P lab7", "-pe smp 4", "-l mem_free=2048M", "-l h_rt=26:30:00"),
    "lsf": ("#BSUB", "-q short", '-P "lab7"', "-n 4", "-W 26:30", '-env "none"'),
}


@pytest.mark.parametrize("name", HEADERS)
def test_job_script(name, tmp_path, monkeypatch):
    folder = tmp_path / "a folder; with $igns"
    folder.mkdir()
    (folder / "environment.sh").touch()
    echo = folder / "python"
    echo.write_text('#!/bin/sh\necho "$PYTHONSAFEPATH"\nprintf "%s\\n" "$@"\n')
    echo.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(echo))
    script = choose_cluster({"name": name, **SETTINGS}).script("job0", "tls://127.0.0.1:1", folder)
    subprocess.run(["bash", "-c", "module() { echo loaded $2; }\n" + script], check=True)
    loaded, safe_path, *words = (folder / "job0.log").read_text().splitlines()
    after = dict(zip(words, words[1:], strict=False))  # noqa: RUF007

    prefix, *directives = HEADERS[name]
    assert {f"{prefix} {line}" for line in (*directives, "--extra=1")} <= set(script.splitlines())
    assert (loaded, safe_path) == ("loaded python", "1")
    assert (after["--nworkers"], after["--nthreads"], after["--interface"]) == ("4", "1", "lo")
    assert (after["--protocol"], after["--tls-key"]) == ("tls", str(folder / "key.pem"))
    assert after["--dashboard-address"] == "127.0.0.1:0"


def test_dask_jobqueue_s_own_settings_are_passed_on():
    def script(**settings):
        return choose_cluster({"name": "slurm", **settings}).script("job0", "tls://127.0.0.1:1", Path())

    own = script(
        job_directives_skip=["--mem", "-o /dev/null"],
        directives=["--mem-per-cpu=1G"],
        python="apptainer exec image.sif python",
        job_cpu=7,
        worker_extra_args=["--lifetime", "1h"],
    )

    assert all(line in script() and line not in own for line in ("--mem=", "-o /dev/null"))
    assert all(f"#SBATCH {line}\n" in own for line in ("--mem-per-cpu=1G", "--cpus-per-task=7"))
    assert "\napptainer exec image.sif python -m distributed" in own
    assert "--tls-key key.pem --lifetime 1h" in own


@pytest.fixture
def commands(tmp_path, monkeypatch):
    monkeypatch.setattr(fleet, "SECONDS_BETWEEN_LISTINGS", 0.2)
    install = installer(tmp_path, monkeypatch)
    # A job's id is that of its process group, and it is listed until its script ends.
    install(
        qsub="""set -m; script=$(cat); alone='env -i PATH=/usr/bin:/bin bash'
        (touch live.$BASHPID; $alone -c "$script"; rm live.$BASHPID) </dev/null >/dev/null 2>&1 &
        echo $!.server | tee -a submitted""",
        qselect="sleep 0.1; ls | sed -n 's/^live.//p'",
        qstat="",
        qdel="for id; do [ ! -e live.$id ] || kill -KILL -- -$id; rm -f live.$id; done",
    )
    return install


PBS = {"name": "pbs", "jobs": 1, "interface": "lo", "dashboard_port": None}


@pytest.mark.heavy
def test_a_job_that_ends_before_its_worker_connects_is_replaced(commands):
    assert_simulated(run(cluster=PBS | {"prologue": ["[ -e tried ] || { touch tried; exit; }"]}))

    assert len(Path("submitted").read_text().split()) == 2
    assert not [*Path().glob("live.*"), *Path().glob(".longrun-*")]


@pytest.mark.heavy
def test_jobs_that_never_start_end_the_sweep_with_their_log(commands):
    with pytest.raises(SweepFailed, match=r"(?s)Jobs keep ending.*no such module"):
        run(cluster=PBS | {"prologue": ["echo no such module; exit 1"]})
    assert not list(Path().glob(".longrun-*"))


@pytest.mark.parametrize(("name", "submit"), [("pbs", "qsub"), ("sge", "qsub"), ("lsf", "bsub")])
def test_a_job_gets_the_environment_but_its_record_does_not(name, submit, commands, monkeypatch):
    """The job starts with nothing but its own id, and stops in its prologue."""
    token = "it's $(secret) \udcff\n`too`"
    monkeypatch.setenv("MY_TOKEN", token)
    monkeypatch.setenv("PBS_JOBID", "the driver's")
    monkeypatch.setenv("BASH_FUNC_module%%", "() {  echo loaded $2\n}")
    job = "cat > script; stat -c %a .longrun-*/environment.sh > mode; env -i PBS_JOBID=7 /bin/bash script"
    commands(**{submit: f"{job}; exit 1"}, bjobs="")
    prologue = ['printf "%s|" "$MY_TOKEN" "$PBS_JOBID" "$(module load python)" > seen', "exit"]
    with pytest.raises(InputError, match="refused the job"):
        run(cluster=PBS | {"name": name, "prologue": prologue})

    assert Path("seen").read_bytes() == os.fsencode(f"{token}|7|loaded python|")
    assert not any(text in Path("script").read_text() for text in (" -V", "secret"))
    assert Path("mode").read_text() == "600\n"
    assert not list(Path().glob(".longrun-*"))


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("prologue_key", ["job-script-prologue", "env-extra"])
@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("pbs", {"resource-spec": "select=1:ncpus=36"}),
        ("sge", {"resource-spec": "m_mem_free=36G"}),
        ("slurm", {"job-cpu": 36, "job-mem": "36G"}),
        ("lsf", {"ncpus": 36, "mem": 36 * 10**9}),
    ],
)
def test_jobqueue_yaml_adds_to_a_job_and_overrides_nothing(name, sizes, prologue_key, commands, capsys):
    site = {prologue_key: ["module load site"], "job-extra-directives": ["--site", "-V"], "interface": "ib36"}
    site |= {"queue": "queue36", **sizes}
    commands(**dict.fromkeys(("qsub", "sbatch", "bsub"), "cat > script; exit 1"), squeue="", bjobs="")
    with (
        dask.config.set({f"jobqueue.{name}.{key}": value for key, value in site.items()}),
        pytest.raises(InputError, match="refused the job"),
    ):
        run(cluster=PBS | SETTINGS | {"name": name})
    script, (prefix, *directives) = Path("script").read_text(), HEADERS[name]

    assert {f"{prefix} {line}" for line in (*directives, "--site")} <= set(script.splitlines())
    assert not any(text in script for text in ("=36", " 36\n", "ib36", "queue36", " -V"))
    assert "module load site\nmodule load python\n" in script
    assert capsys.readouterr().err.count("replace jobqueue.yaml's") == len(sizes)


def test_a_refused_job_refuses_the_sweep(commands):
    commands(qsub="echo 'qsub: Unknown queue' >&2; exit 1")
    with pytest.raises(InputError, match="qsub refused the job: qsub: Unknown queue"):
        run(cluster=PBS)
    assert [path.name for path in Path().iterdir()] == ["bin"]


def test_a_machine_without_the_batch_system_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="needs qsub"):
        run(cluster=PBS)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("listening", "told"),
    [
        ({"host": "127.0.0.1"}, "127.0.0.1"),
        ({"interface": "lo"}, "127.0.0.1"),
        ({"interface": "lo", "contact_address": "tunnel.invalid:{port}"}, "tunnel.invalid"),
    ],
)
def test_the_driver_listens_where_it_is_told_whatever_the_nodes_interface(listening, told, commands):
    commands(qsub="cat > script; exit 1")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = {key: value.format(port=port) for key, value in listening.items()} | {"port": port}
    with pytest.raises(InputError, match="qsub refused"):
        run(cluster=PBS | {"interface": "ib7", "scheduler_options": options})

    assert f"tls://{told}:{port} " in Path("script").read_text()
    assert "--interface ib7" in Path("script").read_text()
