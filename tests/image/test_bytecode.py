"""One form for equal bytecode, which Python loads as the same code."""

import argparse
import decimal
import inspect
import marshal
import random
import sys
import types
from importlib.util import MAGIC_NUMBER

import pytest
from support.project import run

from imgkit.image import bytecode

HEADER = MAGIC_NUMBER + bytes(12)
SOURCE = f"""
def first(x, /, *y, z=({2**200}, -{2**70}, 1.5, 2j, -0.0, 0.0, ..., b"a", "é", "{"x" * 300}", "+", ())):
    return x in {{"a", "b", "c", None}} or x in {{1, 9, 17}} or [each for each in y[1:2] if each == "+"], lambda: 1
wide = {tuple(range(300))}
"""


def described(code):
    """Equality of code objects leaves out some of their fields, and takes 0.0 for -0.0 in none."""
    fields = {name: getattr(code, name) for name in dir(code) if name.startswith("co_") and name != "co_lnotab"}
    inner = [described(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    return code, {name: value for name, value in fields.items() if not callable(value)}, inner


@pytest.mark.parametrize("source", [SOURCE, *map(inspect.getsource, (argparse, decimal, inspect))], ids=len)
def test_python_loads_the_same_code_from_it(source):
    code = compile(source, "a.py", "exec")
    written = bytecode.canonical(plain := HEADER + marshal.dumps(code))
    assert written != plain
    assert described(marshal.loads(written[16:])) == described(code)
    assert bytecode.canonical(written) == written


def test_processes_that_write_other_bytes_for_one_source_come_to_the_same(tmp_path):
    (tmp_path / "a.py").write_text(SOURCE)
    script = "import marshal, sys; {}; code = compile(open('a.py').read(), 'a.py', 'exec'); {}; " + (
        "print(marshal.dumps(code).hex())"
    )
    states = [("pass", "pass"), ("sys.intern('+')", "held = [each for each in code.co_consts], code.co_names")]
    dumps = {
        HEADER
        + bytes.fromhex(run(sys.executable, "-c", script.format(*state), cwd=tmp_path, env={"PYTHONHASHSEED": seed}))
        for state, seed in zip(states, "12", strict=True)
    }
    assert (len(dumps), len(set(map(bytecode.canonical, dumps)))) == (2, 1)


def test_what_is_damaged_or_of_an_unknown_python_is_left_as_it_is():
    whole = HEADER + marshal.dumps(compile(SOURCE, "a.py", "exec"))
    for data in (b"\x00\x20" + whole[2:], whole + b"N", HEADER + b"(\xff\xff\xff\x7f", HEADER + b")\x01" * 5000):
        assert bytecode.canonical(data) == data
    for end in random.Random(1).sample(range(len(whole)), 100):
        assert bytecode.canonical(whole[:end]) == whole[:end]
