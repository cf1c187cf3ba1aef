"""Runs the templates over a recipe."""

import contextlib
import functools
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jinja2

from imgkit import __version__
from imgkit.base.errors import Place
from imgkit.base.files import TEMPLATES, state_folder
from imgkit.engine.dockerfile import Dockerfile, Instruction, Origin
from imgkit.guest import manifest, support
from imgkit.oci import labels
from imgkit.recipe.document import ENTRYPOINT_PATH
from imgkit.recipe.model import Recipe, Stage
from imgkit.recipe.pins import Pins, tracking
from imgkit.render import quoting, shell, tools
from imgkit.render.flavour import CA_SECRET, Flavour
from imgkit.steps import Copy, Env, Step, entry_of, file_entry

# No recipe can hold a NUL, so it can mark where each part of the text comes from.
_MARK = "\0"
_INPUT = _MARK + "input" + _MARK
_KEYWORD = re.compile(r"^(?:([A-Z]+) |\0(\d+)\n)", re.MULTILINE)
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


def render(recipe: Recipe, pins: Pins | None = None, flavour: Flavour | None = None) -> Dockerfile:
    rendering = _Rendering(recipe, Pins(), Flavour())
    text = rendering.text()
    # Comments do not count, so that a better `why` rebuilds nothing.
    essence = re.sub(r"(?m)^(?:#.*|\0\d+|)\n", "", text)
    digest = "sha256:" + hashlib.sha256(essence.encode()).hexdigest()
    if pins not in (None, Pins()) or flavour not in (None, Flavour()):
        rendering = _Rendering(recipe, pins or Pins(), flavour or Flavour())
        text = rendering.text()
    instructions = tuple(rendering.instructions(text))
    return Dockerfile(re.sub(r"(?m)^\0\d+\n", "", text.replace(_INPUT, digest)), instructions, digest)


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Compiling the templates takes far longer than filling them. Where they cannot be kept, they are not."""

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError, EOFError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):
            os.makedirs(self.directory, exist_ok=True)
            super().dump_bytecode(bucket)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        bytecode_cache=_Compiled(str(state_folder() / "templates"), f"{__version__}-{jinja2.__version__}-%s"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters |= quoting.FILTERS | {"json": json.dumps}
    environment.globals |= {
        "embed": shell.embed,
        "write": shell.write,
        "entry_of": entry_of,
        "file_entry": file_entry,
        "tracking": tracking,
        "tool_source": tools.source,
        "HOME": support.HOME,
        "RECORDS": support.RECORDS,
        "manifest": manifest,
        "CA_SECRET": CA_SECRET,
        "ENTRYPOINT_PATH": ENTRYPOINT_PATH,
    }
    return environment


class _Rendering:
    """The templates see this as `out`. It knows what each stage has been given so far."""

    def __init__(self, recipe: Recipe, pins: Pins, flavour: Flavour) -> None:
        self.recipe, self.pins, self.flavour = recipe, pins, flavour
        self._origins: list[tuple[str, Origin]] = []
        self._tools: dict[str, set[str]] = {}
        self._stage = recipe.stages[0]

    def text(self) -> str:
        return self._fill("Dockerfile.j2")

    def instructions(self, text: str) -> Iterable[Instruction]:
        stage, origin = self._origins[0]
        for keyword, number in _KEYWORD.findall(text):
            if number:
                stage, origin = self._origins[int(number)]
            else:
                yield Instruction(keyword, stage, origin)

    def _fill(self, template: str, **values: object) -> str:
        given = {"out": self, "recipe": self.recipe, "settings": self.recipe.settings, "flavour": self.flavour}
        return _environment().get_template(template).render(given | values)

    def begin(self, title: str, place: Place | None = None) -> str:
        """The instructions below belong to `title`."""
        origin = Origin(len(self._origins), title, place or Place(str(self.recipe.path)))
        self._origins.append((self._stage.name, origin))
        return f"{_MARK}{origin.number}"

    def enter(self, stage: Stage) -> str:
        self._stage = stage
        self._tools[stage.name] = set(self._tools.get(stage.parent or "", ()))
        return self.begin(f"from {stage.base or stage.parent}", stage.place)

    def step(self, step: Step) -> str:
        watched = bool(self.recipe.settings.hold) and not isinstance(step.action, Env)
        have = self._tools[self._stage.name]
        new = sorted(tools.closure(step.action.tools + (("hold",) if watched else ())) - have)
        have.update(new)
        return self._fill("step.j2", step=step, action=step.action, new_tools=new)

    def run(self, step: Step, caches: Sequence[str] = (), *, caller: Callable[[], str]) -> str:
        """A step's commands, with what it needs before them and the watch on held packages after."""
        opening = f": {quoting.word(step.action.title[:200])}"
        if step.arch:
            opening += f' \\\n && {{ [ "$(uname -m)" = {_MACHINES[step.arch]} ] || exit 0; }}'
        flags, setup = [], ""
        if step.action.downloads and (step.secrets or self.flavour != Flavour()):
            values = {"step": step, "caches": caches if self.flavour.mounts else ()}
            flags = self._fill("mounts.j2", **values).split() if self.flavour.mounts else []
            setup = self._fill("downloads.j2", **values)
        return shell.instructions(caller() + self.hold(), opening, flags, setup) + "\n"

    def plain(self, title: str, *, caller: Callable[[], str]) -> str:
        """Commands of imgkit's own."""
        return shell.instructions(caller(), f": {quoting.word(title)}") + "\n"

    def tool(self, name: str, spec: dict[str, Any]) -> str:
        """Commands that run one of imgkit's tools. A value that is None is left out of its input."""
        text = json.dumps(
            {key: value for key, value in spec.items() if value is not None}, indent=2, ensure_ascii=False
        )
        path = support.HOME + "/step.json"
        return "\n".join([shell.write(path, text + "\n"), self._module(name, [path]), f"rm {path}"])

    def hold(self) -> str:
        if not (names := self.recipe.settings.hold):
            return ""
        python = quoting.word(self.recipe.settings.python)
        return f"if command -v {python} > /dev/null; then {self._module('hold', names)}; fi\n"

    def _module(self, name: str, arguments: Sequence[str]) -> str:
        python = quoting.word(self.recipe.settings.python)
        return f"(cd {support.HOME} && {python} -B -m imgkit_guest.{name} {quoting.words(arguments)})"

    def has_records(self, stage: Stage) -> bool:
        actions = [step.action for each in self.recipe.lineage(stage) for step in each.steps]
        copied = (self.recipe.stage(action.stage) for action in actions if isinstance(action, Copy))
        return any(action.recorded for action in actions) or any(map(self.has_records, copied))

    @property
    def needs_manifest(self) -> bool:
        """An image that is only copied into may have no shell to write one with."""
        final, entrypoint = self.recipe.stages[-1], self.recipe.settings.entrypoint
        steps = [step for stage in self.recipe.lineage(final) for step in stage.steps]
        runs = any(not isinstance(step.action, Copy | Env) for step in steps)
        return runs or self.has_records(final) or bool(entrypoint and entrypoint.file)

    @property
    def labels(self) -> dict[str, str]:
        recipe, settings = self.recipe, self.recipe.settings
        own = {labels.TARGET: recipe.target, labels.PLATFORM: recipe.platform.name, labels.INPUT: _INPUT}
        if recipe.is_rehearsal:
            own |= {labels.REHEARSAL: "true", labels.STANDS_IN_FOR: _one_line(settings.stands_in_for)}
        described = {labels.OCI + "title": recipe.name, labels.OCI + "description": _one_line(settings.description)}
        return {**described, **self.flavour.labels, **settings.labels, **own}


def _one_line(text: str) -> str:
    return " ".join(text.split())[:2000]
