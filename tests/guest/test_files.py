"""The filesystem interface and the search for modules, beside the kernel and Python's own finder."""

import glob
import importlib.machinery
import os
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.roots import SITE, SYSTEM_SITE, link

from imgkit.guest.probe.files import Folder, LiveRoot
from imgkit.guest.probe.live import Live
from imgkit.guest.probe.view import Module

REUSED = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
FOLDERS = ["/a", "/a/b", "/c"]
PLACES = [f"{folder}/{name}" for folder in FOLDERS for name in ("x", "y", ".z")]
TREES = st.dictionaries(
    st.sampled_from(PLACES), st.just("text") | st.sampled_from(PLACES + FOLDERS).map(link), max_size=6
)
FULL = {f"{folder}/keep": folder for folder in FOLDERS}


def outcome(function, path):
    try:
        return function(path)
    except OSError as error:
        return error.errno


@REUSED
@given(TREES, st.sampled_from(PLACES), st.sampled_from(["", "/x", "/keep", "/b/keep"]))
def test_a_folder_follows_absolute_links_as_the_kernel_follows_the_same_ones_written_relative(root, tree, start, rest):
    relative = {
        path: each if each == "text" else link(os.path.relpath(each, os.path.dirname(path)))
        for path, each in tree.items()
    }
    ours, theirs, path = root(FULL | tree).view.files, str(root(FULL | relative).folder), start + rest
    for name in ("status", "read", "is_file", "is_folder", "is_link", "names"):
        assert outcome(getattr(ours, name), path) == outcome(getattr(LiveRoot(), name), theirs + path), name
    if os.path.exists(theirs + path):
        assert LiveRoot().real(theirs + path) == os.path.realpath(theirs + path)
        assert theirs + ours.real(path) == os.path.realpath(theirs + path)
    for pattern in ("/*/*", "/a/*/x", "/?/.*", start):
        assert [theirs + each for each in ours.glob(pattern)] == sorted(glob.glob(theirs + pattern))


@pytest.mark.parametrize("target", ["/etc/passwd", "../../../../../../../../etc/passwd", "/up/etc/passwd"])
def test_no_link_leads_out_of_the_folder(root, target):
    files = root({"/etc/passwd": "the image's", "/up": link("../.."), "/opt/link": link(target)}).view.files
    assert files.text("/opt/link") == files.text("/../../etc/passwd") == "the image's"


def test_a_walk_is_in_order_and_follows_no_link(root):
    files = root({"/b/2": "", "/b/1": "", "/a/loop": link("/"), "/proc/1": ""}).view.files
    assert list(files.walk("/", ("/proc",))) == [("/", []), ("/a", ["loop"]), ("/b", ["1", "2"])]


def test_a_relative_path_starts_at_the_working_folder(root):
    files = Folder(str(root({"/app/lib/a.so": "\ufeffa\r\n"}).folder), "/app")
    assert (files.text("lib/a.so"), files.glob("*.so", within="lib")) == ("a\n", ["lib/a.so"])


FORMS = ["m.py", "m.pyc", "m.so", "m/__init__.py", "m/data", "m/n.py", "m/n.abi3.so", "m/n/__init__.py", "m/n/data"]


@REUSED
@given(st.sets(st.sampled_from([f"{site}/{form}" for site in (SITE, SYSTEM_SITE) for form in FORMS]), max_size=5))
def test_a_module_is_found_where_python_finds_it(root, paths):
    made = root(dict.fromkeys(paths, ""))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [f"{made.folder}{site}" for site in (SITE, SYSTEM_SITE)])
        theirs = {name: Live().find_module(name) for name in ("m", "m.n")}
    for name, found in theirs.items():
        ours = made.view.find_module(name)
        folders = tuple(f"{made.folder}{each}" for each in ours.folders) if ours else ()
        assert found == (ours and Module(ours.origin and f"{made.folder}{ours.origin}", folders))


def test_the_live_view_finds_a_package_that_only_a_finder_knows(monkeypatch, tmp_path):
    class Editable:
        def find_spec(name, path, target=None):
            return importlib.machinery.PathFinder.find_spec(name, [str(tmp_path)])

    (tmp_path / "edited.py").touch()
    assert Live().locate("package:edited/data") is None
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, Editable])
    assert Live().locate("package:edited/data") == f"{tmp_path}/data"
