"""A Python package index on loopback, on which a test publishes wheels."""

import base64
import contextlib
import io
import json
import re
import zipfile
from urllib.parse import unquote

import pytest

from support.servers import Handler, serving


def wheel(name, version, *requires, tag="py3-none-any", files=(), code=""):
    """Its file's name and bytes. The module has the version as VERSION, and then `code`."""
    data, info = io.BytesIO(), f"{name}-{version}.dist-info"
    with zipfile.ZipFile(data, "w") as zipped:
        zipped.writestr(f"{name}.py", f"VERSION = '{version}'\n{code}")
        for path, content in dict(files).items():
            zipped.writestr(path, content)
        needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
        zipped.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}")
        zipped.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        zipped.writestr(f"{info}/RECORD", "".join(f"{each},,\n" for each in [*zipped.namelist(), f"{info}/RECORD"]))
    return f"{name}-{version}-{tag}.whl", data.getvalue()


class Index:
    """With `login`, which is USER:PASSWORD, it answers nobody else."""

    def __init__(self):
        self.url, self.login, self._files = "", None, {}

    def publish(self, name, version, *requires, attributes="", **options):
        self.add(*wheel(name, version, *requires, **options), attributes)

    def add(self, file, data, attributes=""):
        self._files[file] = data, attributes

    def answer(self, request):
        if self.login and request.headers["Authorization"] != "Basic " + base64.b64encode(self.login.encode()).decode():
            return request.reply(401, headers={"WWW-Authenticate": "Basic"})
        name, file = unquote(request.path).split("/")[-2:]
        if file:
            return request.reply(200, self._files[file][0])
        own = [each for each in self._files if re.sub("[_.]", "-", each.split("-")[0]).lower() == name]
        page = "".join(f'<a href="{each}" {self._files[each][1]}>{each}</a>' for each in own)
        return request.reply(200 if own else 404, page.encode(), {"Content-Type": "text/html"})


@contextlib.contextmanager
def started():
    index = Index()

    class Serving(Handler):
        def do_GET(self):
            index.answer(self)

        def do_HEAD(self):
            self.reply(405)

    with serving(Serving) as host:
        index.url = f"http://{host}/simple"
        yield index


@pytest.fixture
def package_index(project, monkeypatch):
    """The site's index, and the only one that this host's pip knows."""
    with started() as index:
        site = project.folder.parent / "site.yaml"
        site.write_text(json.dumps({"network": "host", "pip_index": index.url}))
        monkeypatch.setenv("IMGKIT_SITE", str(site))
        monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
        for name in ("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL"):
            monkeypatch.delenv(name, raising=False)
        yield index
