"""Facts and findings as typed values, and as JSON."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.project import ROOT
from support.roots import nccl

from imgkit import vendors
from imgkit.facts import collectives
from imgkit.facts.request import Answer, Request, read
from imgkit.guest.probe.read import collective, file
from imgkit.guest.probe.read.elf import ElfFacts
from imgkit.guest.probe.read.metadata import Metadata
from imgkit.guest.probe.read.natives import Natives
from imgkit.guest.probe.read.platform import PlatformFacts
from imgkit.guest.probe.read.stack import Installed
from imgkit.util import serialization
from imgkit.util.findings import Finding
from imgkit.verify.collect import probe


@pytest.mark.parametrize("kind", [Installed, Natives, Metadata, ElfFacts, PlatformFacts, file.FileFacts])
@settings(max_examples=15)
@given(st.data())
def test_any_fact_comes_back_from_json_with_its_types(kind, data):
    fact = data.draw(st.from_type(kind))
    assert repr(serialization.restore(kind, json.loads(json.dumps(fact)))) == repr(fact)


@pytest.mark.parametrize("facts", [None, {}, ["file", 0, False, 0, None, "", 1], ["file", "0644", False, 0, None, ""]])
def test_facts_of_another_shape_are_an_error_of_that_request(facts):
    request = Request(read(file.gather, "/a", False, 0))
    [answer] = probe.answers(json.dumps({"number": 0, "error": "", "facts": facts}), [request], Answer())
    assert "what gather returned is not a filefacts" in answer.error


def test_a_library_that_was_only_read_is_not_said_to_have_answered(root):
    table = vendors.builtin()["cuda"].collective
    view = root({"/usr/lib/libnccl.so.2": nccl(22703) + b"NCCL version 2.27.3"}).view
    [copy] = collectives.copies(table, collective.gather(view, table))
    assert (copy.version, copy.fault) == ("2.27.3", "was only read, so its version function was not called")


def test_gatherers_that_read_reach_for_nothing_but_their_view():
    names = [path.stem for path in (ROOT / "src/imgkit/guest/probe/read").glob("[a-z]*.py")]
    code = f"import sys; from imgkit.guest.probe.read import {', '.join(names)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-S", "-c", code], text=True, cwd=ROOT / "src").split()
    assert "imgkit.guest.probe.read.natives" in loaded
    assert not {"subprocess", "glob", "sysconfig", "imgkit.guest.probe.live", "imgkit.guest.probe.run"} & set(loaded)


def test_a_finding_says_its_message_once_and_comes_back_from_json():
    finding = Finding("fault", "a-rule", "it", "is so", "Mend it.", files=("/a",), verdict="accepted", why="Unused.")
    written = serialization.dumps(finding)
    assert written.count("is so") == 1
    assert serialization.restore(Finding, json.loads(written)) == finding
    assert finding.text == "is so. Mend it. Accepted: Unused."
