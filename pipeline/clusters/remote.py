"""Dask clusters that someone else runs. Their workers are vetted, and they are left running."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from pipeline.checks import InputError
from pipeline.clusters import shipping
from pipeline.clusters.base import Workload
from pipeline.clusters.on_dask import OnDask, checked_text, close_quietly
from pipeline.store.lease import Lease

_SECONDS_TO_CONNECT = 15


@dataclass
class _Shared(OnDask):
    def _vet_workers(self, leases: Sequence[Lease]) -> None:
        """Refuse unfit workers now. One that joins later is checked by each task that it gets."""
        self._closers.callback(self._withdraw_tasks)
        for lease in leases:
            answers = self._client.run(shipping.envelope(lease, None, self._release))
            if complaint := next((complaint for complaint, _ in answers.values() if complaint), None):
                raise InputError(complaint)
        self.tend(0)

    def _withdraw_tasks(self) -> None:
        for future in self._futures:
            future.cancel()


@dataclass
class Borrowed(_Shared):
    """The caller's own client."""

    client: Any = None

    def __post_init__(self) -> None:
        from distributed import Client

        super().__post_init__()
        if not isinstance(self.client, Client) or self.client.status != "running" or self.client.asynchronous:
            raise InputError(
                f"client={self.client!r} is not allowed. Use an open, blocking distributed.Client."
            )

    def _connect(self, workload: Workload) -> None:
        self._client = self.client
        self._vet_workers(workload.leases)


@dataclass
class Remote(_Shared):
    address: str | None = None
    scheduler_file: str | None = None
    tls_ca_file: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.address is None) == (self.scheduler_file is None):
            raise InputError(
                "cluster=remote needs one of cluster.address and cluster.scheduler_file. Give one."
            )
        for name in (field.name for field in fields(self) if field.name != "name"):
            value = getattr(self, name)
            value = checked_text(name, os.fspath(value) if isinstance(value, os.PathLike) else value)
            if value and name != "address" and not os.path.isfile(value := os.path.expanduser(value)):
                raise InputError(f"cluster.{name}={value} is no file. Check the path.")
            setattr(self, name, value)
        if bool(self.tls_ca_file) != bool(self.tls_cert) or (self.tls_key and not self.tls_cert):
            raise InputError(
                "TLS needs both cluster.tls_ca_file and cluster.tls_cert. Give both, or neither."
            )

    def _connect(self, workload: Workload) -> None:
        from distributed import Client, Security

        files = {
            "tls_ca_file": self.tls_ca_file,
            "tls_client_cert": self.tls_cert,
            "tls_client_key": self.tls_key,
        }
        try:
            self._client = Client(
                self.address,
                scheduler_file=self.scheduler_file,
                security=Security(require_encryption=True, **files) if self.tls_cert else None,
                timeout=_SECONDS_TO_CONNECT,
                set_as_default=False,
            )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"Cannot join the Dask scheduler at {self.address or self.scheduler_file}: "
                f"{' '.join(str(error).split()).rstrip('.')}. Check that it runs, and the TLS settings."
            ) from None
        self._closers.callback(close_quietly, self._client)
        self._vet_workers(workload.leases)
