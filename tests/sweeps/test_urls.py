"""Stores behind SFTP and HTTP servers, which these tests start on loopback."""

import asyncio
import contextlib
import os
import pickle
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import asyncssh
import pytest

from analysis.opening import open_sweep
from pipeline import InputError
from pipeline.store.chunks import DamagedStore
from pipeline.store.location import Location
from tests.sweeps.support import PRIORS, assert_simulated, files, run

PASSWORD = "open-sesame"
NO_OTHER_KEYS = {"look_for_keys": False, "allow_agent": False}


@dataclass
class Server(asyncssh.SSHServer):
    port: int = 0
    key: asyncssh.SSHKey = field(default_factory=lambda: asyncssh.generate_private_key("ssh-ed25519"))
    passwords_seen: list[str] = field(default_factory=list)

    @property
    def url(self):
        return f"sftp://ann:{PASSWORD}@127.0.0.1:{self.port}/s.zarr"

    def known_as(self, key):
        return f"[127.0.0.1]:{self.port} {key.export_public_key().decode()}"

    def password_auth_supported(self):
        return True

    def validate_password(self, username, password):
        self.passwords_seen.append(password)
        return password == PASSWORD


@pytest.fixture
def known_hosts(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".ssh").mkdir()
    return tmp_path / ".ssh/known_hosts"


@pytest.fixture
def sftp(tmp_path, known_hosts):
    ours, listening, finished = Server(), Future(), threading.Event()

    async def serve():
        server = await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=lambda: ours,
            server_host_keys=[ours.key],
            sftp_factory=partial(asyncssh.SFTPServer, chroot=bytes(tmp_path)),
        )
        listening.set_result(server.get_port())
        await asyncio.to_thread(finished.wait)
        server.close()

    thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
    thread.start()
    ours.port = listening.result(timeout=60)
    yield ours
    finished.set()
    thread.join(timeout=60)


def test_a_store_is_written_extended_and_read_over_sftp(sftp, known_hosts):
    url = sftp.url
    known_hosts.write_text(
        f"# mine\n@cert-authority {sftp.known_as(Server().key)}a b c\n{sftp.known_as(sftp.key)}"
    )
    run(PRIORS[:1], store=url, storage_options=NO_OTHER_KEYS, replicates=2)
    run(store=url, storage_options=NO_OTHER_KEYS)

    assert_simulated(open_sweep(url, NO_OTHER_KEYS))
    assert_simulated(open_sweep("s.zarr"))
    assert f"sftp://127.0.0.1:{sftp.port}/s.zarr" in open_sweep("s.zarr").commands
    assert not any(PASSWORD.encode() in content for content in files("s.zarr").values())


@pytest.mark.parametrize("listed", ["nothing", "another key", "revoked"])
@pytest.mark.parametrize("scheme", ["sftp", "ssh", "simplecache::sftp"])
def test_an_unverified_server_gets_no_password(scheme, listed, sftp, known_hosts):
    own = sftp.known_as(sftp.key)
    lines = {"nothing": "", "another key": sftp.known_as(Server().key), "revoked": f"{own}@revoked {own}"}
    known_hosts.write_text(lines[listed])
    options = {"sftp": NO_OTHER_KEYS} if "::" in scheme else NO_OTHER_KEYS

    with pytest.raises(InputError, match=r"not in known_hosts|does not match"):
        run(store=sftp.url.replace("sftp", scheme), storage_options=options)
    assert sftp.passwords_seen == []


def test_a_worker_verifies_the_server_too(sftp):
    """A location reaches a worker as a pickle, in a process where nothing else has been set up."""
    sent = pickle.dumps(Location(sftp.url, NO_OTHER_KEYS | {"known_hosts": "hosts"}))
    worker = [sys.executable, "-c", "import pickle, sys; pickle.load(sys.stdin.buffer).read('zarr.json')"]

    assert b"not in known_hosts" in subprocess.run(worker, input=sent, capture_output=True).stderr
    assert sftp.passwords_seen == []
    Path("hosts").write_text(sftp.known_as(sftp.key))
    subprocess.run(worker, input=sent, check=True)
    assert sftp.passwords_seen == [PASSWORD]


@contextlib.contextmanager
def web_server(missing=404):
    """Serve the working folder, with this status for whatever is no file."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            path = Path(self.translate_path(self.path))
            if path.is_file() or missing == 404:
                return super().do_GET()
            return self.send_error(missing)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=Path.cwd())) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    "missing", [403, *(pytest.param(status, marks=pytest.mark.heavy) for status in (404, 200))]
)
def test_a_store_is_read_over_http_whatever_a_missing_key_gives(missing):
    run()
    with web_server(missing) as url:
        ds = open_sweep(f"{url}/s.zarr")
        assert_simulated(ds)
        assert ds.expected_regret.isnull().all()

        Path("s.zarr/arms/c.0.0.0.0").unlink()
        with pytest.raises(DamagedStore):
            open_sweep(f"{url}/s.zarr").arms.compute()
        with pytest.raises(InputError, match="Cannot read .*403" if missing == 403 else "no sweep's store"):
            open_sweep(f"{url}/missing.zarr")
        with pytest.raises(InputError, match="only be read"):
            run(store=f"{url}/s.zarr", replicates=7)


def test_a_store_of_format_1_is_read_from_a_public_bucket(monkeypatch):
    """The bucket is a web server that answers as S3 does to one who may get keys and not list them."""
    pytest.importorskip("s3fs")
    with tarfile.open(Path(__file__).with_name("stores") / "format-1.tar.xz") as archive:
        archive.extractall("bucket/s.zarr", filter="data")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")

    with web_server(missing=403) as url:
        options = {"anon": True, "endpoint_url": url}
        assert open_sweep("s3://bucket/s.zarr", options).load().equals(open_sweep("bucket/s.zarr"))
        with pytest.raises(InputError, match="Cannot read"):  # a writer takes no refusal for an absence
            run(store="s3://bucket/s.zarr", storage_options=options)
