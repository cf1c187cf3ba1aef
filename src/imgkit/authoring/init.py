"""`imgkit init`: an empty recipe, or one around a Dockerfile or an image, with checks of what it has today."""

import contextlib
import json
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import jinja2

from imgkit import vendors
from imgkit.authoring.stray_files import strays
from imgkit.build import pipeline, site
from imgkit.build.failed_step import SHELL_ADVICE
from imgkit.build.options import BuildOptions
from imgkit.checks.check import NOTHING
from imgkit.config import values
from imgkit.config.decoding import Context, decode_value
from imgkit.config.project import Project
from imgkit.config.yaml_nodes import Node
from imgkit.engine.client import Engine, Engines
from imgkit.engine.image import Image
from imgkit.facts.stack import Stack, is_notable
from imgkit.recipe import load, lookup
from imgkit.recipe.dockerfile import parser
from imgkit.recipe.dockerfile.stages import sources_in
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import Pins
from imgkit.registry.reference import ImageName
from imgkit.util.errors import BuildError, EngineError, Place, UsageError
from imgkit.util.files import TEMPLATES, write_whole
from imgkit.util.findings import Finding
from imgkit.util.progress import Progress
from imgkit.verify.options import Conditions, VerifyOptions
from imgkit.verify.report import Result
from imgkit.verify.run import verify

# Past this, a list of every package is a lock file, and nobody reads it.
_PACKAGES_LISTED = 40
_INSTALLERS = ("pip", "setuptools", "wheel")
_SERVICE_SECONDS = 30
_PLAIN = re.compile(r"[A-Za-z0-9/][\w./+-]*(?: [\w./+-]+)*", re.ASCII)
_LOCAL_URL = re.compile(r"http://(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::(\d{1,5}))?(/[\w./-]*)?", re.ASCII)
_UNWRITTEN = "No recipe was written. --no-build writes one without checks."
# A Dockerfile in such a folder is for the project around it.
_SIDE_FOLDERS = ("docker", "dockerfiles", "devops", "build", "deploy", "ci", "container", "containers", "packaging")


class Proposal(NamedTuple):
    """`lines` are its YAML. `failure` is set for one that the image did not pass."""

    lines: tuple[str, ...]
    failure: str = ""


def propose(image: Image, stack: Stack) -> Iterator[Proposal]:
    if release := re.match(r"[\w /]*?\d+(?:\.\d+)?", stack.os):
        pattern = re.escape(release[0]).replace("\\ ", " ") + r"\b"
        yield _check("file", {"path": "/etc/os-release", "contains": pattern}, name=release[0])
    if minor := re.match(r"\d+\.\d+", stack.python):
        keys = {"run": "python3 --version", "stdout": rf"^Python {re.escape(minor[0])}\."}
        yield _check("command", keys, name=f"Python {minor[0]}")
        yield from _packages(stack)
        yield _check("imports", {})
    if stack.torch:
        yield _check("platform", {"torch": stack.torch.platform})
    if not image.runs_as_root:
        yield _check("command", {"run": 'test "$(id -u)" != 0'}, name="does not run as root")
    yield from _start(image)


def _packages(stack: Stack) -> Iterator[Proposal]:
    names = [name for name in stack.packages if name not in _INSTALLERS]
    for name in names if len(names) <= _PACKAGES_LISTED else filter(is_notable, names):
        version = stack.packages[name]
        if re.fullmatch(r"[\w.-]+", name, re.ASCII):
            is_plain = re.fullmatch(
                r"\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[a-z\d]+(\.[a-z\d]+)*)?", version
            )
            yield _check("package", {"name": name, **({"version": version} if is_plain else {})})


def _start(image: Image) -> Iterator[Proposal]:
    program = next(iter([*image.entrypoint, *image.cmd]), "")
    if re.fullmatch(r"/[\w./+-]+", program, re.ASCII):
        yield _check("file", {"path": program, "executable": "true"})
    elif re.fullmatch(r"[\w./+-]+", program, re.ASCII):
        yield _check("command", {"run": f"command -v {shlex.quote(program)}"}, name=f"has {program}")
    ports = sorted(int(found[1]) for each in image.ports if (found := re.fullmatch(r"(\d+)(?:/tcp)?", each)))
    if url := _LOCAL_URL.search(" ".join(image.health_test)):
        yield _check("service", {"port": url[1] or "80", "ready": url[2] or "/"}, timeout=str(_SERVICE_SECONDS))
    elif ports and program:
        yield _check("service", {"port": str(ports[0])}, timeout=str(_SERVICE_SECONDS))


def _check(kind: str, keys: dict[str, str], **beside: str) -> Proposal:
    inner = ", ".join(f"{name}: {scalar(value)}" for name, value in keys.items())
    return Proposal((f"- {kind}: {{{inner}}}", *(f"  {name}: {scalar(value)}" for name, value in beside.items())))


def scalar(text: str) -> str:
    """`text` as a value of a recipe, in which it is no var."""
    text = text.replace("${{", "${{ '${{' }}")
    if _PLAIN.fullmatch(text.lstrip(".") or "/"):
        return text
    return f"'{text}'" if text.isprintable() and "'" not in text else json.dumps(text)


def _image_of(recipe: Recipe, named: str | None, network: str | None, progress: Progress) -> tuple[Engine, Image]:
    """The image of that name, or else the one that the recipe builds. That gets no tag, since it is not verified."""
    engines = Engines()
    try:
        engine = engines.get()
    except EngineError as error:
        raise EngineError(error.cause, advice=error.advice + ("" if named else f"\n{_UNWRITTEN}")) from None
    if named:
        return engine, engine.image(named)
    built = pipeline.build(engines, recipe, Pins(), BuildOptions(tags=(), verify=False, network=network), progress)
    if built.error or not built.image:
        failure = BuildError(built.error.partition(SHELL_ADVICE)[0], advice=_UNWRITTEN)
        failure.exit_code = built.exit_code
        raise failure
    return engine, engine.image(built.image)


def _tried(
    engine: Engine, image: Image, recipe: Recipe, proposals: Sequence[Proposal], progress: Progress
) -> tuple[list[Proposal], list[Finding]]:
    """The checks, each with its failure, and the faults that keep the image from passing."""
    progress.step(recipe.target, "try its first checks")
    conditions = Conditions(recipe, image.arch, VerifyOptions(secrets=site.known_secrets(recipe)))
    report = verify(engine, recipe, image, recipe.tag, conditions)
    results = {result.place: result for result in report.results}
    judged = []
    for proposal, check in zip(proposals, recipe.checks, strict=True):
        failure = _failure(results.get(str(check.place)))
        if failure.endswith(NOTHING):  # as `imports` in an image with no compiled package
            continue
        judged.append(proposal._replace(failure=failure))
        if failure:
            progress.note(f"the check '{check.title}' is written as a comment, since it fails today: {failure}")
    faults = [each for each in report.findings if each.verdict == "failed"]
    for fault in faults:
        progress.note(f"the image will not pass until this is mended or accepted: {fault.subject}: {fault.evidence}")
    if report.trial and report.trial.outcome != "ran":
        progress.note(f"the outcome of its trial is {report.trial.outcome}: {report.trial.text}")
    return judged, faults


def _failure(result: Result | None) -> str:
    if result and result.status == "passed":
        return ""
    seen = [f"{each.subject}: {each.observed}" for each in result.misses if not each.advisory] if result else []
    text = next(iter(seen), result.detail if result else "") or "it could not run"
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())[:200]


@dataclass(frozen=True, kw_only=True)
class Start:
    """What a new recipe starts from. `build_context`, `target` and `build_args` go with `dockerfile`."""

    extends: str | None = None
    base: str | None = None
    platform: str | None = None
    image: str | None = None
    dockerfile: Path | None = None
    build_context: Path | None = None
    target: str | None = None
    build_args: Mapping[str, str] = field(default_factory=dict)
    build: bool = True
    network: str | None = None


def scaffold(project: Project, name: str, start: Start, stack_of: Callable[[str], Stack], progress: Progress) -> Path:
    _refuse_bad_options(project, name, start)
    folder = project.shown(project.recipes) / name
    if existing := lookup.recipe_in(folder):
        raise UsageError(f"{existing} exists already", advice="Choose another name.")
    path = folder / "recipe.yaml"
    if not (start.dockerfile or start.image):
        extends = start.extends
        if extends and ("/" in extends or Path(extends).is_file()):
            extends = os.path.relpath(extends, folder)
        _write(path, "recipe.yaml.j2", name=name, extends=extends, base=start.base, platform=start.platform)
        return path
    made = [each for each in (folder, folder.parent) if not each.exists()]
    try:
        _adopt(project, path, start, stack_of, progress)
    except BaseException as error:
        if isinstance(error, UsageError) and error.place and Path(error.place.file).resolve() == path.resolve():
            error.place = None
        with contextlib.suppress(OSError):
            path.unlink(missing_ok=True)
            for each in made:
                each.rmdir()
        raise
    return path


def _refuse_bad_options(project: Project, name: str, start: Start) -> None:
    decode_value(values.Slug, Node(name, Place("NAME")), Context(), "the name")
    if sum(map(bool, (start.dockerfile, start.image, start.extends or start.base))) > 1:
        raise UsageError("--dockerfile and --image go neither with each other, nor with --extends or --base")
    if not start.dockerfile and (start.build_context or start.target or start.build_args or not start.build):
        raise UsageError("--build-context, --target, --build-arg and --no-build go with --dockerfile")
    for flag, image in (("--base", start.base), ("--image", start.image)):
        if image:
            decode_value(ImageName, Node(image, Place(flag)), Context(), "the base")
    if start.platform:
        vendors.find(start.platform, project, [], Place("--platform"))
    if start.extends:
        load.load_many([start.extends], project)


def _adopt(project: Project, path: Path, start: Start, stack_of: Callable[[str], Stack], progress: Progress) -> None:
    """The recipe is written as often as more is known of its image."""
    known: dict[str, object] = {"start": start, "platform": start.platform, "secrets": {}, "checks": [], "faults": []}

    def written(**more: object) -> Recipe:
        known.update(more)
        _write(path, "adopted.yaml.j2", **known)
        return load.load(str(path), project)

    recipe = written(**_paths(project, path.parent, start.dockerfile, start.build_context) if start.dockerfile else {})
    if recipe.own:
        recipe = written(secrets=recipe.own.secrets)
    # Now, since the build may take hours, and mending one of these starts it again.
    for _, place, message in strays(recipe):
        progress.note(f"{place}: {message}")
    if not start.build:
        return

    engine, image = _image_of(recipe, start.image, start.network, progress)
    stack = stack_of(image.id)
    proposals: Sequence[Proposal] = list(propose(image, stack))
    recipe = written(platform=start.platform or stack.platform, checks=proposals)
    proposals, faults = _tried(engine, image, recipe, proposals, progress)
    written(checks=proposals, faults=faults)


def _paths(project: Project, folder: Path, dockerfile: Path, context: Path | None) -> dict[str, str]:
    if not dockerfile.is_file():
        raise UsageError(f"there is no file at {dockerfile}", place=Place("--dockerfile"))
    file = dockerfile.absolute().parent.resolve() / dockerfile.name
    top = context.resolve() if context else None
    for flag, path in (("--dockerfile", file), ("--build-context", top)):
        if path and not path.is_relative_to(project.root):
            advice = "Run this in a folder that holds it, or name such a folder with --project."
            raise UsageError(f"{path} is outside the project {project.root}", place=Place(flag), advice=advice)
    here = folder.resolve()
    return {"path": os.path.relpath(file, here), "context": os.path.relpath(top or _context(project, file), here)}


def _context(project: Project, file: Path) -> Path:
    """Of the Dockerfile's folder and those above it, the one that has most of what it copies."""
    statements = [each for block in parser.read(file, str(project.shown(file))).blocks for each in block.statements]
    named = {source.path for source in sources_in(statements)} - {".", "*"}

    def fitness(folder: Path) -> tuple[int, bool, bool]:
        found = sum(any(folder.glob(path)) for path in named)
        return found, (folder / ".dockerignore").is_file(), folder.name.lower().strip("._") not in _SIDE_FOLDERS

    return max((folder for folder in file.parents if folder.is_relative_to(project.root)), key=fitness)


def _write(file: Path, template: str, /, **given: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["scalar"] = scalar
    write_whole(file, environment.get_template(template).render(given))
