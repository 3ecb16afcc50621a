"""The watching of jobs, against stand-ins for the batch systems' commands. No job runs."""

import contextlib
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.clusters import fleet, queues
from pipeline.clusters.queues import QUEUES, CommandFailed, JobId, Listed, State
from pipeline.sweeps import SweepFailed
from tests.sweeps.stand_ins import installer

NAME = "lr0123abcd"
WAITING, RUNNING, BROKEN, HOPELESS = State
# A job is a file, which holds its state and its reason.
TAKE = 'echo >> submitted; id=$((100 + $(wc -l < submitted))); echo "PENDING|Priority" > job.$id'
LIST = f'for job in job.*; do [ ! -e $job ] || echo "${{job#job.}}|$(cat $job)|{NAME}"; done'
CANCEL = "for id; do rm -f job.$id; done"
ON_FAR = '[[ " $* " == *" -M far "* ]] || exit 0'


@pytest.fixture
def commands(tmp_path, monkeypatch):
    monkeypatch.setattr(fleet, "SECONDS_BETWEEN_LISTINGS", 0)
    install = installer(tmp_path, monkeypatch)
    install(sbatch=f"{TAKE}; echo Submitted batch job $id", squeue=LIST, scancel=CANCEL)
    return install


@contextlib.contextmanager
def watched(size=4, queue=QUEUES["slurm"]):
    jobs = fleet.Fleet(queue, NAME, size, lambda key: key, Path("logs"))
    try:
        jobs.top_up()
        yield jobs
    finally:
        jobs.close()


def tend(jobs, rounds, *connected):
    return [jobs.tend(set(connected)) for _ in range(rounds)][-1]


def submitted():
    return Path("submitted").read_text().count("\n")


def alive():
    return sorted(path.suffix[1:] for path in Path().glob("job.*"))


SITES = {
    "banner": {"sbatch": f"{TAKE}; echo 'Account 4711: 20000 hours'; echo 7; echo Submitted batch job $id"},
    "parsable": {"sbatch": f"{TAKE}; echo 'Project 12 is charged'; echo $id"},
    "a number after the id": {"sbatch": f"{TAKE}; echo $id; echo $((id + 500))"},
    "its own words": {"sbatch": f"{TAKE}; echo 'Queued as no. '$id' on 2 May'"},
    "an error after taking it": {"sbatch": f"{TAKE}; echo 'Socket timed out' >&2; exit 1"},
    "bytes that are no text": {"sbatch": rf"{TAKE}; printf 'Gr\xfc\xdfe\n'; echo Submitted batch job $id"},
    "another cluster": {
        "sbatch": f"{TAKE}; echo Submitted batch job $id on cluster far",
        "squeue": f"{ON_FAR}; echo 'CLUSTER: far'; {LIST}",
        "scancel": f"{ON_FAR}; {CANCEL}",
    },
    "filters": {
        "squeue": f'[ -z "$SQUEUE_STATES" ] || exit 0; {LIST}',
        "scancel": f'[ -z "$SCANCEL_STATE" ] || exit 0; {CANCEL}',
    },
}


@pytest.mark.parametrize("site", SITES)
def test_each_job_is_submitted_once_and_cancelled_at_the_end(site, commands, monkeypatch):
    commands(**SITES[site])
    monkeypatch.setenv("SQUEUE_STATES", "RUNNING")
    monkeypatch.setenv("SCANCEL_STATE", "RUNNING")
    with watched() as jobs:
        assert tend(jobs, 3) == "4 of 4 jobs queued (Priority)"
        Path("job.102").unlink()
        tend(jobs, 3)
        assert alive() == ["101", "103", "104", "105"]

    assert (submitted(), alive()) == (5, [])


def test_the_user_s_other_jobs_are_left_alone(commands):
    commands(squeue=f"{LIST}; echo '55|PENDING|Priority|thesis'", scancel=f'echo "$@" >> cancelled; {CANCEL}')
    with watched(1) as jobs:
        tend(jobs, 2)

    assert Path("cancelled").read_text() == "101\n"


def test_a_listing_that_hides_every_job_bounds_the_submissions(commands):
    commands(squeue="")
    with pytest.raises(SweepFailed, match="does not list it"), watched() as jobs:
        tend(jobs, 20)

    assert (submitted(), alive()) == (11, [])


def test_submissions_that_leave_no_trace_are_bounded_while_one_job_works(commands):
    with watched(2) as jobs:
        Path("job.102").unlink()
        commands(sbatch="echo >> submitted; echo Thank you")
        tend(jobs, 20, "job0")

    assert submitted() <= 2 + 2 + 3


def test_a_listing_that_hides_a_running_job_is_not_believed(commands, capsys):
    commands(squeue="")
    with watched() as jobs:
        tend(jobs, 5, "job0")

    assert (submitted(), alive()) == (4, [])
    assert capsys.readouterr().err.count("does not list job 101, which runs") == 1


def test_a_listing_that_keeps_failing_is_reported_and_jobs_that_ran_are_still_replaced(commands, capsys):
    commands(squeue="echo 'illegal -s value' >&2; exit 2")
    with watched(2) as jobs:
        tend(jobs, 2, "job0")
        assert capsys.readouterr().err == ""
        tend(jobs, 4)
        assert alive() == ["102", "103"]

    assert capsys.readouterr().err.count("squeue failed: illegal -s value") == 1
    assert alive() == []


def test_a_job_in_an_error_state_is_replaced(commands):
    with watched(2) as jobs:
        Path("job.101").write_text("PENDING|launch failed requeued held")
        tend(jobs, 2)
        assert alive() == ["102", "103"]


def test_jobs_that_all_go_into_an_error_state_end_the_sweep_with_the_reason(commands):
    commands(sbatch=f"{TAKE}; echo 'PENDING|JobHoldMaxRequeue' > job.$id; echo $id")
    with pytest.raises(SweepFailed, match="error state: JobHoldMaxRequeue"), watched(1) as jobs:
        tend(jobs, 20)

    assert (submitted(), alive()) == (5, [])


@pytest.mark.parametrize(
    ("reason", "stops"), [("PartitionTimeLimit", True), ("QOSMaxJobsPerUserLimit", False)]
)
def test_only_a_job_that_can_never_run_ends_the_sweep(reason, stops, commands):
    with watched(1) as jobs:
        Path("job.101").write_text(f"PENDING|{reason}")
        assert reason in tend(jobs, 1)
        with pytest.raises(SweepFailed, match=f"never run: {reason}") if stops else contextlib.nullcontext():
            tend(jobs, 3)

    assert (submitted(), alive()) == (1, [])


def test_jobs_that_cannot_be_cancelled_are_named(commands, capsys):
    commands(scancel="echo 'Unable to contact the controller' >&2; exit 1")
    with watched(2):
        pass

    assert "the controller. Cancel these jobs yourself: 101 102" in capsys.readouterr().err


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(1, 5), st.randoms(use_true_random=False), st.booleans())
def test_whatever_is_listed_few_jobs_are_submitted_and_none_is_left(size, coin, one_runs):
    taken, cancelled = [], set()

    class Erratic(queues.Slurm):
        def job_id(self, printed):
            taken.append(JobId(str(len(taken))))
            return taken[-1]

        def listing(self, name, known):
            if coin.random() < 0.2:
                raise CommandFailed("squeue failed")
            shown = [job for job in taken if job not in cancelled and coin.random() < 0.7]
            return {job: Listed(coin.choice([WAITING, RUNNING, BROKEN])) for job in shown}

        def cancel(self, ids):
            cancelled.update(ids)

    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.chdir(folder)
        patch.setattr(fleet, "SECONDS_BETWEEN_LISTINGS", 0)
        patch.setattr(fleet, "call", lambda *_, script: queues.subprocess.CompletedProcess([], 0, "", ""))
        with contextlib.suppress(SweepFailed), watched(size, Erratic()) as jobs:
            for _ in range(40):
                jobs.tend({"job0"} if one_runs else set())
                assert len(taken) - len(cancelled) <= size

    assert size <= len(taken) <= 2 * size + 3
    assert cancelled == set(taken)


@pytest.mark.parametrize(
    ("name", "printed", "job"),
    [
        ("slurm", "71;far\n", JobId("71", "far")),
        ("pbs", "Welcome to cluster 2\n71.head.example\n10.5\n", JobId("71")),
        ("sge", 'Quota: 90 GB\nYour job 71 ("lr0") has been submitted\n', JobId("71")),
        ("lsf", "Memory: 2000 MB\nJob <71> is submitted to queue <short>.\n", JobId("71")),
        ("lsf", "Request 5 aborted by esub. Job not submitted.\n", None),
    ],
)
def test_a_receipt_is_told_from_a_banner(name, printed, job):
    assert QUEUES[name].job_id(printed) == job


PBS_COMMANDS = {
    # Torque knows no other states.
    "qselect": """[[ $4 =~ ^[CEHQRTW]+$ ]] || exit 2
        printf '71.head\\n72.head\\n73.head\\n'; [ "$5" = -N ] || printf '74.head\\n75.head\\n'""",
    "qstat": """cat <<END
Job Id: 71.head
    job_state = R
    comment = Job run at Mon

Job Id: 72.head
    job_state = Q
    Variable_List = A=comment = no,BASH_FUNC_module%%=() {  echo

},HOME=/home/ann
    comment = Can Never Run: Insufficient amount of resource: nc
\tpus

Job Id: 73.head
    job_state = H
    comment = job held, too many failed attempts to run

Job Id: 74.head
    job_state = Q
    comment = Not Running: Queue not started
END""",
}
SGE_COMMANDS = {
    "qstat": f"""case $2 in
73) echo "error reason    1:      can't chdir to /x";;
74) echo 'scheduling info:    all queues are full';;
*) cat <<END
job-ID  prior   name       user  state submit/start at
------------------------------------------------------
     71 0.50000 {NAME} ann   r     05/02/2026 10:00:00
     72 0.50000 {NAME} ann   dr    05/02/2026 10:00:00
     73 0.50000 {NAME} ann   Eqw   05/02/2026 10:00:00
     74 0.50000 renamed    ann   qw    05/02/2026 10:00:00
     75 0.50000 thesis     ann   qw    05/02/2026 10:00:00
END
esac"""
}
LSF_COMMANDS = {
    "bjobs": f"""echo 'JOBID USER STAT QUEUE FROM_HOST EXEC_HOST JOB_NAME SUBMIT_TIME'
[ $1 = -p ] || echo '71 ann RUN short login node1 {NAME} May 2 10:00'
[ $1 = -p ] || echo '73 ann UNKWN short login node2 {NAME} May 2 10:00'
[ $1 = -p ] || echo '75 ann PEND short login - thesis May 2 10:00'
echo '74 ann PEND short login - renamed May 2 10:00'
[ $1 = -w ] || echo ' Job slot limit reached: 2 hosts;'"""
}


@pytest.mark.parametrize(
    ("name", "scripts", "expected"),
    [
        (
            "pbs",
            PBS_COMMANDS,
            {
                "71": (RUNNING, ""),
                "72": (HOPELESS, "Can Never Run: Insufficient amount of resource: ncpus"),
                "73": (BROKEN, "job held, too many failed attempts to run"),
                "74": (WAITING, "Not Running: Queue not started"),
            },
        ),
        (
            "sge",
            SGE_COMMANDS,
            {
                "71": (RUNNING, ""),
                "73": (BROKEN, "can't chdir to /x"),
                "74": (WAITING, "all queues are full"),
            },
        ),
        (
            "lsf",
            LSF_COMMANDS,
            {
                "71": (RUNNING, ""),
                "73": (BROKEN, "UNKWN"),
                "74": (WAITING, "Job slot limit reached: 2 hosts;"),
            },
        ),
        ("lsf", {"bjobs": "echo No unfinished job found >&2; exit 255"}, {}),
    ],
)
def test_a_listing_gives_the_sweep_s_jobs_with_their_states_and_reasons(name, scripts, expected, commands):
    commands(**scripts)
    assert {
        job.number: listed for job, listed in QUEUES[name].listing(NAME, {JobId("74")}).items()
    } == expected
