"""The places where tasks can run. Each has a file in conf/cluster."""

from collections.abc import Mapping
from typing import Any

from pipeline.checks import InputError
from pipeline.clusters.base import Cluster, Inline
from pipeline.clusters.jobs import Jobs
from pipeline.clusters.local import Local
from pipeline.clusters.queues import QUEUES
from pipeline.clusters.remote import Borrowed, Remote

KINDS: dict[str, Any] = {"inline": Inline, "local": Local, "remote": Remote, **dict.fromkeys(QUEUES, Jobs)}


def choose_cluster(settings: Mapping[str, Any], client: Any = None) -> Cluster:
    """Check the settings, and return their cluster, not yet started. A Dask client takes their place."""
    if client is not None:
        return Borrowed(client=client)
    name = settings.get("name")
    if name not in KINDS:
        raise InputError(f"cluster={name} is unknown. Use one of {', '.join(KINDS)}.")
    own = settings.keys() & KINDS[name].settings()
    cluster: Cluster = KINDS[name](**{key: settings[key] for key in own})
    if others := {key: value for key, value in settings.items() if key not in own}:
        cluster.accept(others)
    return cluster
