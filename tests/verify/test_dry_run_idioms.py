"""How far a dry run follows the ways in which applications are written. The cases are in idioms/."""

import re
from pathlib import Path

import pytest
from support.dry_runs import error_of

pytestmark = pytest.mark.one_in(7)
PACKAGES = (
    *("fastapi", "flask", "uvicorn", "python-multipart", "pydantic-settings", "aiohttp", "sqlalchemy", "typer", "fire"),
    *("tenacity", "apscheduler", "schedule", "dramatiq", "pika", "tqdm", "joblib"),
)
LIBRARIES = (
    *("fastapi", "uvicorn", "jinja2", "pandas", "polars", "duckdb", "matplotlib", "reportlab", "pyjwt", "kafka-python"),
    *("sqlalchemy", "pydantic-settings", "httpx", "xarray", "scikit-learn", "flask", "alembic"),
)
HEAD = """import argparse, asyncio, contextlib, dataclasses, enum, functools, importlib.util, json, logging, os
import pathlib, subprocess, sys, threading, time, typing
log = logging.getLogger("a")
def work(*given):
    __import__("json").JSONDecoder(proxies=1)
"""
STARTS = {
    "fastapi": "from fastapi import *\nfrom pydantic import BaseModel\napp = FastAPI()\n",
    "flask": "from flask import *\nimport json\napp = Flask(__name__)\n",
}
CURES = {"proxies": "strict", "no-such": "true", "absent/Zone": "UTC", "absent.backends.Onnx": "json", "absent": "json"}
CURES["cannot open shared object file"] = CURES["error while loading shared libraries"] = "it is no sound"


def cases(name):
    text = (Path(__file__).parent / "idioms" / name).read_text()
    found = re.findall(r"(?ms)^### (\w+): ([^$\n]+)(?:\$ ([^\n]+))?\n(.*?)(?=^###|\Z)", text)
    for kind, title, command, body in found:
        yield pytest.param(HEAD + STARTS.get(kind, "") + body, command or "uvicorn", id=f"{kind}: {title.strip()}")


def outcome(folder, monkeypatch, source, packages, **more):
    """A line that begins with `#file` has the name and the text of a file beside the source, and `#env` a variable."""
    for name, text in re.findall(r"(?m)^#file (\S+) (.*)", source):
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(text.replace("\\n", "\n"))
    for name, value in re.findall(r"(?m)^#env (\w+)=(.*)", source):
        monkeypatch.setenv(name, value)
    return error_of(folder, monkeypatch, source, packages, more=list(folder.glob("*/*.py")), **more)


@pytest.mark.parametrize(("source", "command"), list(cases("reached.txt")))
def test_a_fault_is_reached_and_its_sound_twin_passes(tmp_path, monkeypatch, source, command):
    twin = re.sub("|".join(CURES), lambda each: CURES[each[0]], source)
    broken, sound = (outcome(tmp_path, monkeypatch, each, PACKAGES, command=command) for each in (source, twin))
    assert (bool(re.search("|".join(CURES), broken)), sound) == (True, ""), broken


@pytest.mark.parametrize(("source", "command"), list(cases("spared.txt")))
def test_a_sound_application_is_spared(tmp_path, monkeypatch, source, command):
    assert outcome(tmp_path, monkeypatch, source, PACKAGES, command=command) == ""


@pytest.mark.parametrize(("source", "error"), list(cases("libraries.txt")))
def test_what_a_library_refuses_is_found_and_its_sound_twin_passes(tmp_path, monkeypatch, source, error):
    twins = (re.sub(r"<<(.*?)\|(.*?)>>", each, source) for each in (r"\1", r"\2"))
    broken, sound = (outcome(tmp_path, monkeypatch, each, LIBRARIES) for each in twins)
    assert (error in broken, sound) == (True, ""), broken
