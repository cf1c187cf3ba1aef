"""A layer whose connection drops, in front of a real registry."""

import random

import pytest
from support.layers import Made
from support.servers import proxy

from imgkit.image.resolve import open_image
from imgkit.registry import errors
from imgkit.registry.client import Registries
from imgkit.registry.manifest import digest_of
from imgkit.registry.reference import Reference
from imgkit.util.errors import ReleaseError
from imgkit.util.limits import MIB

IMAGE = Made({"/large": random.Random(1).randbytes(5 * MIB + 1000), "/last": ""}, pack=bytes)
[BLOB] = IMAGE.packed


@pytest.fixture(autouse=True)
def _pushed(project, registry, monkeypatch):
    IMAGE.push(f"{registry.host}/app:1")
    monkeypatch.setattr(errors, "sleep", lambda _: None)


class Dropping(list):
    """Ends the first answers for the layer after `after` bytes. It is the list of the ranges that were asked for."""

    def __init__(self, times, after=MIB + 5000, change=lambda request: request.passed()):
        self._times, self._after, self._change = times, after, change

    def __call__(self, request):
        if request.command != "GET" or not request.path.endswith(f"app/blobs/{digest_of(BLOB)}"):
            return False
        self.append(request.headers["Range"])
        status, body, headers = self._change(request)
        request.send_response(status)
        for name, value in headers.items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(body[: self._after] if len(self) <= self._times else body)
        return True


def files(host):
    return sorted(open_image(f"{host}/app:1", source="registry").tree().names("/"))


def test_a_download_goes_on_where_it_stopped_as_long_as_it_gets_further(registry):
    with proxy(registry, asked := Dropping(4)) as host:
        assert files(host) == ["large", "last"]
    assert asked == [None, *(f"bytes={count * MIB}-" for count in (1, 2, 3, 4))]


def without_ranges(request):
    del request.headers["Range"]
    return request.passed()


def refusing_ranges(request):
    return (416, b"", {}) if request.headers["Range"] else request.passed()


def from_an_earlier_byte(request):
    if request.headers["Range"]:
        request.headers.replace_header("Range", "bytes=777-")
    return request.passed()


def without_a_length(request):
    status, body, headers = request.passed()
    return status, body, {name: value for name, value in headers.items() if name != "Content-Length"}


@pytest.mark.parametrize("change", [without_ranges, refusing_ranges, from_an_earlier_byte, without_a_length])
def test_it_is_completed_whatever_the_registry_makes_of_a_range(registry, change):
    with proxy(registry, Dropping(1, change=change)) as host:
        assert files(host) == ["large", "last"]


def test_three_tries_that_get_no_further_end_it(registry):
    with proxy(registry, asked := Dropping(99, after=100)) as host, pytest.raises(ReleaseError, match="broke off"):
        files(host)
    assert len(asked) == 3


def test_a_copy_between_registries_survives_a_drop(registry):
    with proxy(registry, asked := Dropping(1)) as host:
        Registries().copy(Reference.parse(f"{host}/app:1"), IMAGE.manifest, Reference.parse(f"{registry.host}/copy"))
    assert asked == [None, f"bytes={MIB}-"]
    assert registry.ask("GET", f"copy/blobs/{digest_of(BLOB)}").content == BLOB
