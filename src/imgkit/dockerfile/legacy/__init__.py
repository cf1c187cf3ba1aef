"""`imgkit.input` as imgkit 0.1 computed it, so that the images which it built can still be released.

That hash was of the Dockerfile's text, tools included. frozen.zip holds that release's templates, and the text of its
tools, which is hashed and never run. Nothing here may follow a change to today's rendering.
"""

import dataclasses
import functools
import hashlib
import json
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jinja2

from imgkit.dockerfile.legacy import text
from imgkit.dockerfile.options import RenderOptions
from imgkit.recipe.model import Recipe, Stage
from imgkit.recipe.pins import Pins, tracking
from imgkit.steps import Step

_HOME = "/usr/share/imgkit"
_PATCH = "name root package strip file within find count replace insert_before insert_after when switch installed_as"
_KEYS = {
    "settings": "description vars base from_stage platform python env labels args secrets hold user workdir entrypoint"
    " cmd expose context verify_context stands_in_for accept runs_on",
    "step": "action place name why arch secrets",
    "apt": "packages",
    "pip": "packages requirements index extra_index no_deps no_build_isolation options",
    "source": "into git commit ref submodules url pypi sha256",
    "file": "source to mode installed_as temporary",
    "patch": f"{_PATCH} temporary why diff",
    "dist_info": "name version path version_file entry_points",
    "shim": "module source load_when",
    "run": "script",
    "copy": "stage source to",
    "env": "variables",
}
_RECORDED = ("source", "file", "patch", "dist_info", "shim")


def input_hash(recipe: Recipe) -> str | None:
    """None for a recipe with a kind or a key that the release lacked, which it cannot have built."""
    parts = [("settings", recipe.settings), *(("step", step) for step in recipe.steps)]
    if not all(_is_known(*part) for part in parts + [(step.action.kind, step.action) for step in recipe.steps]):
        return None
    essence = re.sub(r"(?m)^(?:#.*|)\n", "", _Rendering(recipe).fill("Dockerfile.j2"))
    return "sha256:" + hashlib.sha256(essence.encode()).hexdigest()


def _is_known(kind: str, value: Any) -> bool:
    newer = [field for field in dataclasses.fields(value) if field.name not in _KEYS.get(kind, "").split()]
    return kind in _KEYS and all(getattr(value, field.name) in (field.default, {}) for field in newer)


@functools.cache
def _frozen() -> dict[str, str]:
    with zipfile.ZipFile(Path(__file__).with_name("frozen.zip")) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def _needs(module: str) -> set[str]:
    pairs = re.findall(r"(?m)^from \.(?:(\w+) import| import ([\w, ]+))", _frozen()[f"{module}.py"])
    return {"__init__", module}.union(*(_needs(name.strip()) for pair in pairs for name in "".join(pair).split(",")))


def _file_entry(to: str, files: list[tuple[str, bytes]], **extra: object) -> dict[str, Any]:
    extra = {name: value for name, value in extra.items() if value}
    listed = [{"path": path, "sha256": hashlib.sha256(data).hexdigest(), **extra} for path, data in files]
    fingerprint = hashlib.sha256(json.dumps(listed).encode()).hexdigest()[:16]
    name = files[0][0] if len(files) == 1 else posixpath.normpath(to)
    return {"kind": "file", "name": name, "outcome": "written", "fingerprint": fingerprint, "files": listed}


def _entry_of(action: Any) -> dict[str, Any]:
    files = [(path, file.data) for path, file, _ in action.placed()]
    return _file_entry(action.to, files, temporary=action.temporary, installed_as=action.installed_as)


def _spec(patch: Any) -> dict[str, Any]:
    spec = {"name": patch.name, "fingerprint": patch.fingerprint}
    for name in (*_PATCH.split(), "temporary"):
        if (value := getattr(patch, name)) is not None and value is not False and value != {}:
            spec[name] = value.splitlines(True) if isinstance(value, str) and "\n" in value else value
    return spec


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(_frozen()),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= text.FILTERS
    environment.globals |= {
        "embed": text.embed,
        "write": text.write,
        "entry_of": _entry_of,
        "file_entry": _file_entry,
        "tracking": tracking,
        "tool_source": lambda module: _frozen()[f"{module}.py"].encode(),
        "HOME": _HOME,
        "RECORDS": f"{_HOME}/records.jsonl",
        "manifest": SimpleNamespace(FORMAT=1, PATH=f"{_HOME}/manifest.json"),
        "ENTRYPOINT_PATH": "/usr/local/bin/imgkit-entrypoint",
    }
    return environment


class _Rendering:
    """The templates see this as `out`."""

    pins = Pins()

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._settings = recipe, recipe.settings
        self._tools: dict[str | None, set[str]] = {None: set()}

    def fill(self, template: str, **values: object) -> str:
        given = {"out": self, "recipe": self._recipe, "settings": self._settings, "flavour": RenderOptions()}
        return _environment().get_template(template).render(given | values)

    def begin(self, *_: object) -> str:
        return ""

    def enter(self, stage: Stage) -> str:
        self._have = self._tools[stage.name] = set(self._tools[stage.parent])
        return ""

    def step(self, step: Step) -> str:
        action: Any = step.action
        tools = [action.kind] if action.kind in ("patch", "dist_info", "shim") else []
        tools += ["diff" if action.diff else "edit"] if action.kind == "patch" else []
        tools += ["fetch"] if action.kind == "source" and not action.git else []
        tools += ["hold"] if self._settings.hold and action.kind != "env" else []
        new = sorted({module for tool in tools for module in _needs(tool)} - self._have)
        self._have.update(new)
        return self.fill("step.j2", step=step, action=action, new_tools=new)

    def run(self, step: Step, _: Sequence[str] = (), *, caller: Callable[[], str]) -> str:
        opening = f": {text.word(step.action.title[:200])}"
        if step.arch:
            machine = {"amd64": "x86_64", "arm64": "aarch64"}[step.arch]
            opening += f' \\\n && {{ [ "$(uname -m)" = {machine} ] || exit 0; }}'
        setup = self.fill("downloads.j2", step=step, caches=()) if step.secrets else ""
        return text.instructions(caller() + self.hold(), opening, setup)

    def plain(self, title: str, *, caller: Callable[[], str]) -> str:
        return text.instructions(caller(), f": {text.word(title)}", "")

    def tool(self, name: str, spec: Any) -> str:
        spec = _spec(spec) if name == "patch" else {key: value for key, value in spec.items() if value is not None}
        path, data = f"{_HOME}/step.json", json.dumps(spec, indent=2, ensure_ascii=False) + "\n"
        return "\n".join([text.write(path, data), self._module(name, [path]), f"rm {path}"])

    def hold(self) -> str:
        python, names = text.word(self._settings.python), self._settings.hold
        return f"if command -v {python} > /dev/null; then {self._module('hold', names)}; fi\n" if names else ""

    def _module(self, name: str, arguments: Iterable[str]) -> str:
        return f"(cd {_HOME} && {text.word(self._settings.python)} -B -m imgkit_guest.{name} {text.words(arguments)})"

    def _actions(self, stage: Stage) -> list[Any]:
        return [step.action for each in self._recipe.lineage(stage) for step in each.steps]

    def has_records(self, stage: Stage) -> bool:
        return any(
            action.kind in _RECORDED or (action.kind == "copy" and self.has_records(self._recipe.stage(action.stage)))
            for action in self._actions(stage)
        )

    @property
    def needs_manifest(self) -> bool:
        final, entrypoint = self._recipe.stages[-1], self._settings.entrypoint
        runs = any(action.kind not in ("copy", "env") for action in self._actions(final))
        return runs or self.has_records(final) or bool(entrypoint and entrypoint.file)

    @property
    def labels(self) -> dict[str, str]:
        recipe, settings, oci = self._recipe, self._settings, "org.opencontainers.image."
        own = {"imgkit.target": recipe.target, "imgkit.platform": recipe.platform.name, "imgkit.input": "\0input\0"}
        if recipe.is_rehearsal:
            own |= {"imgkit.rehearsal": "true", "imgkit.stands-in-for": " ".join(settings.stands_in_for.split())[:2000]}
        description = " ".join(settings.description.split())[:2000]
        return {oci + "title": recipe.name, oci + "description": description, **settings.labels, **own}
