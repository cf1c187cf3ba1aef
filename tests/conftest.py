import collections
import functools
import itertools
import os
import re
import signal

import hypothesis
import pytest
from support.project import Project

# Each comes after those that it imports, or pytest could not rewrite their assertions.
_SUPPORT = (
    *("offline", "disks", "images", "engines", "servers", "index", "layouts"),
    *("plugins", "rendering", "releasing", "roots", "signing"),
)
pytest_plugins = [f"support.{name}" for name in _SUPPORT]

_ONLINE = re.compile(
    r"support(\.| import .*)(images|engines|servers|index|downloads|releasing|signing|cuda)|benchmarks"
)
_source = functools.cache(lambda path: path.read_text())

# Started in the background, a shell has Ctrl-C ignored, and imgkit would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_settings(tmp_path_factory):
    """No test reads or writes the user's reports and site settings."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        patch.setenv("IMGKIT_SITE", str(folder / "site.yaml"))
        (folder / "site.yaml").write_text(f"network: {os.environ.get('IMGKIT_NETWORK', 'default')}\n")
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working folder with its own state."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return Project(folder)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test is `offline` unless it or its file uses an engine, a server or a download."""
    cases = collections.defaultdict(itertools.count)
    for item in items:
        if not _ONLINE.search(_source(item.path)) and not {"engine", "registry"} & set(item.fixturenames):
            item.add_marker("offline")
        if (share := item.get_closest_marker("one_in")) and next(cases[item.function]) % share.args[0]:
            item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("IMGKIT_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"nothing may be skipped in this run: {report.longrepr[2]}"
    return report
