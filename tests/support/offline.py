"""No test reaches a registry off this machine: the proxy of every engine and of the tests is a closed port."""

import contextlib
import os

import pytest

CLOSED = "http://127.0.0.1:1"


def through(proxy):
    """Variables that send all but loopback traffic to `proxy`."""
    values = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1,localhost"}
    return {case(name): value for name, value in values.items() for case in (str.lower, str.upper)}


_OWN = {name: os.environ.get(name, "") for name in through(CLOSED)}


@contextlib.contextmanager
def downloading():
    """The machine's own settings again, for packages and models."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in _OWN.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session", autouse=True)
def _offline():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in through(CLOSED).items():
            patch.setenv(name, value)
        yield
