"""Drives the system's Firefox through its own Marionette protocol, as Playwright needs a patched build."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

_PATIENCE = 240  # seconds
# It picks a free port on loopback, and looks up no name, lest it call its makers.
_PREFERENCES = 'user_pref("marionette.port", 0); user_pref("network.dns.disabled", true);'


class Tab:
    """Those of the methods of Playwright's page that the test of Back needs."""

    def __init__(self, stream):
        self.stream = stream
        self._receive()  # its greeting
        self._call("NewSession")

    def _receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def _call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result.get("value")

    def goto(self, url):
        self._call("Navigate", url=url)

    def go_back(self):
        self._call("Back")

    def evaluate(self, function):
        return self._call("ExecuteScript", script=f"return ({function})()")

    def select_option(self, selector, label):
        path = f"//select[@id='{selector.removeprefix('#')}']/option[.='{label}']"
        (option,) = self._call("FindElement", using="xpath", value=path).values()
        self._call("ElementClick", id=option)


@contextmanager
def firefox_tab(home):
    (profile := home / "profile").mkdir()
    (profile / "user.js").write_text(_PREFERENCES)
    program = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or "firefox"
    command = [program, "--headless", "--no-remote", "--marionette", "--profile", profile]
    with subprocess.Popen(command, env=os.environ | {"HOME": str(home)}) as process:
        try:
            port, deadline = profile / "MarionetteActivePort", time.monotonic() + _PATIENCE
            while not (port.exists() and port.read_text()):
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            address = ("127.0.0.1", int(port.read_text()))
            with socket.create_connection(address, _PATIENCE) as link, link.makefile("rwb") as stream:
                yield Tab(stream)
        finally:
            process.terminate()
