"""Plans sweeps, runs them on one cluster, and says how they went."""

from collections.abc import Mapping, Sequence
from typing import Any

from pipeline.sweeps.request import Request


def run_requests(requests: Sequence[Request], cluster: Mapping[str, Any], dry_run: bool = False) -> int:
    """Run the requests on one cluster, printing the plan, the progress, a closing table and each store's path.

    Return the exit status: 0, 1 if a cell or the run failed, and 128 plus the signal's number if interrupted.
    Raise InputError, before anything is written, if any request or the cluster's settings are bad.
    `cluster` is a file of conf/cluster as a plain mapping; a key left out takes that file's default.
    """
    raise NotImplementedError
