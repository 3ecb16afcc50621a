"""Keeps the tests out of the checkout, where a sweep would repoint results/latest.txt."""

import contextlib
import tempfile

import pytest
from hypothesis.configuration import set_hypothesis_home_dir


def pytest_configure(config):
    home = tempfile.TemporaryDirectory(prefix="hypothesis-")
    config.add_cleanup(home.cleanup)
    set_hypothesis_home_dir(home.name)


@pytest.fixture(scope="session", autouse=True)
def _outside_the_checkout(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("work")):
        yield
