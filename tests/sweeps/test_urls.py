"""Stores behind SFTP and HTTP servers, which these tests start on loopback."""

import asyncio
import threading
from concurrent.futures import Future
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import asyncssh
import pytest

from analysis.opening import open_sweep
from pipeline import InputError
from pipeline.store.chunks import DamagedStore
from tests.sweeps.support import PRIORS, assert_simulated, files, run

PASSWORD = "open-sesame"
NO_OTHER_KEYS = {"look_for_keys": False, "allow_agent": False}


class OnePassword(asyncssh.SSHServer):
    def password_auth_supported(self):
        return True

    def validate_password(self, username, password):
        return password == PASSWORD


@pytest.fixture
def sftp_port(tmp_path):
    listening, finished = Future(), threading.Event()

    async def serve():
        server = await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=OnePassword,
            server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
            sftp_factory=partial(asyncssh.SFTPServer, chroot=bytes(tmp_path)),
        )
        listening.set_result(server.get_port())
        await asyncio.to_thread(finished.wait)
        server.close()

    thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
    thread.start()
    yield listening.result(timeout=60)
    finished.set()
    thread.join(timeout=60)


def test_a_store_is_written_extended_and_read_over_sftp(sftp_port):
    url = f"sftp://ann:{PASSWORD}@127.0.0.1:{sftp_port}/s.zarr"
    run(PRIORS[:1], store=url, storage_options=NO_OTHER_KEYS, replicates=2)
    run(store=url, storage_options=NO_OTHER_KEYS)

    assert_simulated(open_sweep(url, NO_OTHER_KEYS))
    assert_simulated(open_sweep("s.zarr"))
    assert f"sftp://127.0.0.1:{sftp_port}/s.zarr" in open_sweep("s.zarr").commands
    assert not any(PASSWORD.encode() in content for content in files("s.zarr").values())


@pytest.fixture(params=["with listings", "without listings"])
def http_url(request, tmp_path):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def list_directory(self, path):
            return super().list_directory(path) if request.param == "with listings" else self.send_error(403)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_store_is_read_over_http(http_url):
    run()
    assert_simulated(open_sweep(f"{http_url}/s.zarr"))

    Path("s.zarr/arms/c.0.0.0.0").unlink()
    with pytest.raises(DamagedStore):
        open_sweep(f"{http_url}/s.zarr").arms.compute()
    with pytest.raises(InputError, match="no sweep's store"):
        open_sweep(f"{http_url}/missing.zarr")
    with pytest.raises(InputError, match="only be read"):
        run(store=f"{http_url}/s.zarr", replicates=7)
