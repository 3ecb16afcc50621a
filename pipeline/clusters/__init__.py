"""The places where tasks can run. Each has a file in conf/cluster."""

import difflib
from collections.abc import Mapping
from dataclasses import fields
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
    known = [field.name for field in fields(KINDS[name])]
    for key in settings.keys() - set(known):
        nearest = difflib.get_close_matches(key, known, 1)
        remedy = f"Did you mean cluster.{nearest[0]}?" if nearest else f"It has {', '.join(known)}."
        raise InputError(f"cluster={name} has no setting {key}. {remedy}")
    cluster: Cluster = KINDS[name](**settings)
    return cluster
