"""SFTP that verifies the server before it logs in. fsspec's own accepts any host key."""

import contextlib
from pathlib import Path
from typing import Any

import paramiko
from fsspec.implementations.sftp import SFTPFileSystem
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey

_KNOWN_HOSTS = ("~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts")


class UnverifiedServer(OSError):
    """The server's key is not the one in known_hosts."""


class _RefuseUnknownHost(paramiko.MissingHostKeyPolicy):
    def missing_host_key(self, client: Any, hostname: str, key: Any) -> None:
        raise UnverifiedServer(
            None,
            f"its host key {key.fingerprint} is not in known_hosts. Log in once with ssh to verify it, or "
            "name a file in storage_options.known_hosts",
        )


class VerifiedSFTP(SFTPFileSystem):
    def _connect(self) -> None:
        options = dict(self.ssh_kwargs)
        named = options.pop("known_hosts", None)
        self.client = paramiko.SSHClient()
        self.client.set_missing_host_key_policy(_RefuseUnknownHost())
        for entry in _trusted_keys([named] if named else list(_KNOWN_HOSTS)):
            for host in entry.hostnames:
                self.client.get_host_keys().add(host, entry.key.get_name(), entry.key)
        try:
            self.client.connect(self.host, **options)
        except BaseException:
            self.client.close()
            raise
        self.ftp = self.client.open_sftp()


def _trusted_keys(files: list[str]) -> list[Any]:
    """Read the entries one by one, as paramiko gives up on a file that has a line such as @cert-authority."""
    paths = (Path(file).expanduser() for file in files)
    texts = (path.read_text(encoding="utf-8", errors="replace") for path in paths if path.is_file())
    lines = [line.split() for text in texts for line in text.splitlines()]
    revoked = {word for words in lines if words[:1] == ["@revoked"] for word in words[3:4]}
    entries = []
    for words in lines:
        if len(words) > 2 and words[0][0] not in "#@" and words[2] not in revoked:
            with contextlib.suppress(InvalidHostKey, paramiko.SSHException, ValueError):
                entries.append(HostKeyEntry.from_line(" ".join(words)))
    return list(filter(None, entries))
