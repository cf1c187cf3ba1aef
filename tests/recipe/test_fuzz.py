import base64
import json

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.project import ROOT

from imgkit import api, steps
from imgkit import checks as kinds
from imgkit.config.decoding import keys_of
from imgkit.dockerfile.renderer import render
from imgkit.engine import classic, stream
from imgkit.engine.buildkit import protobuf
from imgkit.engine.buildkit.progress import Trace
from imgkit.engine.events import Event, Printed
from imgkit.recipe.keys import STRUCTURE, Settings
from imgkit.util.errors import UsageError

_CLASSES = (Settings, *steps.KINDS.values(), *kinds.KINDS.values())
_KEYS = st.sampled_from(sorted({*STRUCTURE, *steps.KINDS, *kinds.KINDS, *(k for c in _CLASSES for k in keys_of(c))}))
_SCALARS = st.sampled_from([None, "", "x", "/x", "0", "true", ".", "recipe.yaml", "${{ x }}", "\0"]) | st.text(
    max_size=6
)
_VALUES = st.recursive(_SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=3))
_REUSED = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def _renders_or_is_refused(project, text):
    try:
        assert "\nFROM " in api.render(project.load(text))
    except UsageError as error:
        assert error.place or "recipe" in error.cause


@_REUSED
@given(st.binary(max_size=60) | st.text("ab:-[]{}&*!|>'\"#\n ,?%<", max_size=30).map(str.encode))
def test_the_loader_never_crashes_on_any_bytes(project, data):
    _renders_or_is_refused(project, data)


def _slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(value[key])


@pytest.mark.parametrize("name", ["rocm-vllm", "deepep-cuda", "ascend-libtorch", "iluvatar-bi100"])
@settings(_REUSED, max_examples=60)
@given(st.data())
def test_the_loader_never_crashes_on_a_damaged_recipe(project, name, data):
    text = (ROOT / "recipes" / name / "recipe.yaml").read_text()
    for key in ("from: ", "script: ", "stub: ", "entrypoint: "):
        for start in ("checks/", "shims/", "../", "entrypoint.", "nccl_guard", "example"):
            text = text.replace(key + start, f"{key}builtin:{name}/{start}")
    document = yaml.load(text, yaml.CBaseLoader)
    assert project.load(json.dumps(document)).checks
    holder, key = data.draw(st.sampled_from(list(_slots(document))))
    holder[key] = data.draw(_VALUES)
    _renders_or_is_refused(project, json.dumps(document, ensure_ascii=False).encode(errors="replace"))


_DOCKERFILE = render(api.load("ascend-libtorch"))
_JSON = st.recursive(
    st.none() | st.integers() | st.text() | st.binary().map(lambda data: base64.b64encode(data).decode()),
    lambda inner: st.dictionaries(st.sampled_from(["stream", "aux", "ID", "error", "errorDetail", "message"]), inner),
)


@given(st.lists(st.binary() | _JSON.map(lambda value: json.dumps(value).encode() + b"\n")))
def test_the_classic_builders_log_never_crashes_its_reader(chunks):
    assert all(isinstance(event, Event) for event in classic.decode(stream.objects(chunks), _DOCKERFILE))


_FIELDS = st.recursive(
    st.integers(0, 2**63) | st.binary(), lambda inner: st.dictionaries(st.integers(1, 7), inner).map(protobuf.encode)
)


@given(st.lists(_FIELDS.filter(lambda value: isinstance(value, bytes))))
def test_buildkits_progress_never_crashes_its_reader(messages):
    trace = Trace(_DOCKERFILE)
    assert all(isinstance(event, Event) for message in messages for event in trace.read(message))


@given(st.integers(0, 2**63), st.binary(max_size=300), st.dictionaries(st.text(), st.text()))
def test_protobuf_reads_what_it_wrote(number, data, table):
    message = protobuf.Message(protobuf.encode({1: number, 2: data, 300: table}))
    assert (message.integer(1), message.data(2), message.mapping(300), 4 in message) == (number, data, table, False)


def test_a_character_that_is_split_across_chunks_survives():
    data = json.dumps({"stream": "编译完成\n"}, ensure_ascii=False).encode() + b"\n"
    events = classic.decode(stream.objects(bytes([byte]) for byte in data), _DOCKERFILE)
    assert list(events) == [Printed(None, "编译完成\n")]
    lines = stream.Lines()
    assert "".join(lines.feed(bytes([byte])) for byte in "编译完成\n".encode()) == "编译完成\n"
