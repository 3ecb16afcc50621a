"""The program of a local worker, which ends when stdin closes."""

import asyncio
import gc
import json
import logging
import os
import shutil
import sys
import threading
from typing import Any


def _end_with_driver(scratch: str) -> None:
    sys.stdin.read()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


async def _serve(scratch: str, address: str, certificate: str, key: str) -> None:
    from distributed import Security, Worker

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    options: dict[str, Any] = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options["security"] = Security(
        True, tls_ca_file=certificate, tls_worker_cert=certificate, tls_worker_key=key
    )
    async with Worker(address, nthreads=1, memory_limit=0, local_directory=scratch, **options) as worker:
        await worker.finished()


def _work(scratch: str) -> None:
    """Serve the scheduler whose address and key arrive on stdin."""
    gc.disable()  # importing makes many objects and no garbage
    import distributed  # noqa: F401

    import pipeline.simulation.driver  # noqa: F401

    gc.freeze()
    gc.enable()
    if introduction := sys.stdin.readline().strip():
        threading.Thread(target=_end_with_driver, args=(scratch,), daemon=True).start()
        asyncio.run(_serve(scratch, *json.loads(introduction)))


def main(scratch: str, package_folder: str) -> None:
    # The driver's own copy of the package, however the driver came by it.
    if package_folder not in sys.path:
        sys.path.insert(0, package_folder)
    _work(scratch)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
