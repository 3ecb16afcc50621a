"""Plans sweeps, runs them on one cluster, and says how they went."""

import contextlib
import inspect
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from pipeline.checks import InputError
from pipeline.clusters import choose_cluster
from pipeline.clusters.base import Cluster, Inline, SweepFailed, Workload
from pipeline.console.interrupts import exit_status, interruptibly, signals_interrupt, uninterrupted
from pipeline.console.progress import Display
from pipeline.console.terminal import remark, say
from pipeline.console.typos import refuse_unknown
from pipeline.derived import with_derived
from pipeline.policies.base import Policy
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import CheckpointSpec
from pipeline.store.lease import Lease, sole_writer
from pipeline.store.location import StoreError, note_latest
from pipeline.store.request import Request
from pipeline.sweeps.closing_table import closing_text
from pipeline.sweeps.cross_check import disagreement_text
from pipeline.sweeps.dispatch import Dispatcher, OverBudget
from pipeline.sweeps.display import failure_text, plan_text
from pipeline.sweeps.plan import Plan, make_plans
from pipeline.sweeps.schedule import Schedule
from pipeline.sweeps.writer import Writer

if TYPE_CHECKING:
    import xarray as xr

_RESUME = "What was finished is saved, and the same command does the rest."


def run_requests(
    requests: Sequence[Request],
    cluster: Mapping[str, Any],
    dry_run: bool = False,
    arguments: Sequence[str] | None = None,
) -> int:
    """Run the requests on one cluster, printing the plan, progress, a closing table and each store's path.

    Return the exit status: 0, 1 if a cell or the run failed, and 128 plus the signal's number if interrupted.
    Raise InputError, before anything is written, if any request or the cluster's settings are bad.
    `cluster` is a file of conf/cluster as a plain mapping; a key left out takes that file's default.
    `arguments` are the command's, which the stores keep without their secrets.
    """
    chosen = choose_cluster(cluster)
    try:
        plans = interruptibly(lambda: make_plans(requests, arguments, dry_run, chosen.default_cpu_hours))
    except KeyboardInterrupt as interruption:
        remark("Stopped. Nothing was written.")
        return exit_status(interruption)
    say("\n".join(map(plan_text, plans)))
    if dry_run:
        return 0
    try:
        writers = _execute(plans, chosen, show_progress=True, is_latest=True)
    except SweepFailed as error:
        remark(str(error))
        return 1
    except KeyboardInterrupt as interruption:
        remark(f"Stopped. {_RESUME}")
        return exit_status(interruption)
    for writer in writers:
        say(f"\n{interruptibly(partial(closing_text, writer))}\n\nStore: {writer.plan.location}")
    _cross_check(writers)
    if failures := _failures(writers):
        remark(failures)
    return 1 if failures else 0


def sweep(
    priors: Prior | Iterable[Prior],
    policies: Policy | Iterable[Policy],
    horizon: int = 10**9,
    replicates: int = 200,
    store: str | os.PathLike[str] | None = None,
    client: Any = None,
    *,
    seed: int = 0,
    checkpoints: CheckpointSpec = 4,
    cluster: str | Mapping[str, Any] = "local",
    progress: bool = True,
    dry_run: bool = False,
    **options: Any,
) -> "xr.Dataset":
    """Compute what `store` lacks of every prior with every policy, and return the whole store, lazily.

    The dataset has `regret`, `gap` and `average_reward` added, and its labels in the store's order.
    `client` is any Dask client, which is left open. Without one, `cluster` names a cluster or gives its
    settings, as in {"name": "slurm", "jobs": 50}. `options` are the command's other settings, such as
    `exact`, `question`, `answer` and the budgets. With no `store`, it writes
    results/sweep-<fingerprint>.zarr. A `dry_run` prints the plan, and returns an empty dataset.
    Raise SweepFailed, once the rest is done, if any cell failed.
    """
    import xarray as xr

    from pipeline.store.reading import open_store, with_facts_loaded

    known = {*inspect.signature(sweep).parameters, *inspect.signature(Request).parameters} - {"options"}
    refuse_unknown("sweep", options, sorted(known))
    if not isinstance(dry_run, bool):
        raise InputError(f"dry_run={dry_run!r} is not allowed. Use True or False.")
    request = Request(priors, policies, horizon, replicates, seed, checkpoints, store=store, **options)  # type: ignore[arg-type]
    chosen = choose_cluster({"name": cluster} if isinstance(cluster, str) else cluster, client)
    plans = interruptibly(lambda: make_plans([request], None, dry_run, chosen.default_cpu_hours))
    if dry_run:
        say(plan_text(plans[0]))
        return xr.Dataset()
    writers = _execute(plans, chosen, progress, is_latest=store is None)
    _cross_check(writers)
    if failures := _failures(writers):
        raise SweepFailed(failures)
    return with_derived(with_facts_loaded(open_store(request.target, request.storage_options)))


def _cross_check(writers: Sequence[Writer]) -> None:
    for writer in writers:
        if warning := interruptibly(partial(disagreement_text, writer)):
            remark(warning)


def _failures(writers: Sequence[Writer]) -> str:
    return "\n".join(failure_text(writer) for writer in writers if writer.failures)


def _execute(plans: Sequence[Plan], cluster: Cluster, show_progress: bool, is_latest: bool) -> list[Writer]:
    """Take the stores and vet the workers, which may still refuse the sweep; then do the work."""
    with signals_interrupt():
        held = contextlib.ExitStack()
        try:
            leases = [held.enter_context(sole_writer(plan.location)) for plan in plans]
            plans = [plan.refreshed() for plan in plans]
            cluster = cluster if any(plan.seconds for plan in plans) else Inline()
            schedules = interruptibly(partial(_schedules, plans, leases))
            held.callback(cluster.close)
            models = [model for plan in plans for model in (*plan.request.priors, *plan.request.policies)]
            cluster.start(Workload(models, leases))
            with Display(show_progress) as display:
                _work(schedules, cluster, display, is_latest)
        finally:
            with uninterrupted():
                held.close()
    return [schedule.writer for schedule in schedules]


def _schedules(plans: Sequence[Plan], leases: Sequence[Lease]) -> list[Schedule]:
    return [Schedule(Writer(plan, lease)) for plan, lease in zip(plans, leases, strict=True)]


def _work(schedules: Sequence[Schedule], cluster: Cluster, display: Display, is_latest: bool) -> None:
    begun: list[Writer] = []
    try:
        for schedule in schedules:
            schedule.writer.begin()
            begun.append(schedule.writer)
        if is_latest:
            note_latest(begun[-1].plan.location)
        Dispatcher(schedules, cluster, display).run()
        while begun:
            begun[-1].save()
            begun.pop()
    except OverBudget as error:
        raise SweepFailed(f"{error}\nWhat was finished is saved.") from None
    except (StoreError, SweepFailed) as error:
        raise SweepFailed(f"{error}\n{_RESUME}") from None
    finally:
        # The stores come before the cluster, whose closing can be slow.
        with uninterrupted():
            for writer in begun:
                with contextlib.suppress(StoreError):
                    writer.save()
