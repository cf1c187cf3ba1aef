"""Whether this host is ready to build, verify and push."""

import shutil
from collections.abc import Iterator, Sequence

from imgkit import vendors
from imgkit.build import site
from imgkit.build.prepare import secrets_for
from imgkit.config.project import Project
from imgkit.engine import builders
from imgkit.engine.client import Engine
from imgkit.engine.registries import registries_of
from imgkit.lock.upstream import Upstream
from imgkit.recipe.model import Recipe
from imgkit.registry import auth
from imgkit.registry.reference import Reference
from imgkit.util.errors import ImgkitError
from imgkit.util.findings import Finding, Severity
from imgkit.util.text import size_text
from imgkit.vendors import hardware

_ROOM_FOR_A_VENDOR_IMAGE, _ROOM_FOR_A_REHEARSAL = 60 * 10**9, 4 * 10**9


def _finding(severity: Severity, subject: str, evidence: str, exit_code: int = 0) -> Finding:
    return Finding(severity, subject.replace(" ", "-"), subject, evidence, exit_code=exit_code)


def examine(project: Project, recipes: Sequence[Recipe], context: str | None) -> list[Finding]:
    findings: list[Finding] = []
    engines = {}
    for name in dict.fromkeys([context or recipe.settings.context for recipe in recipes] or [context]):
        try:
            engines[name] = Engine(name)
            findings += _engine(engines[name])
        except ImgkitError as error:
            findings.append(_finding("fault", "engine", str(error), error.exit_code))
    findings += [_site(), *_logins()]
    for recipe in recipes:
        engine = engines.get(context or recipe.settings.context)
        findings += [*_bases(recipe, engine), *_secrets(recipe, engine)]
    return findings + list(_devices(project, recipes))


def _engine(engine: Engine) -> Iterator[Finding]:
    product = f"{'Podman' if engine.is_podman else 'Docker'} {engine.version} on {engine.arch}"
    product += " with the containerd image store" if engine.has_containerd_store() else ""
    yield _finding("ok", "engine", f"{product}, at {engine.name}, with the {builders.choose(engine, None)} builder")
    if not engine.has_default_network():
        yield _finding("note", "network", "the engine has no default network; build with --network host")
    folder = engine.info().get("DockerRootDir", "")
    try:
        free = shutil.disk_usage(folder).free
    except OSError:
        yield _finding("note", "disk", f"{folder} is not on this host, so its free space is unknown")
        return
    detail = f"{size_text(free)} free in {folder}"
    if free < _ROOM_FOR_A_REHEARSAL:
        yield _finding("fault", "disk", f"{detail}; free some with `docker system prune`", 1)
    elif free < _ROOM_FOR_A_VENDOR_IMAGE:
        yield _finding("note", "disk", f"{detail}; enough for a rehearsal, and tight for a vendor image")
    else:
        yield _finding("ok", "disk", detail)


def _site() -> Finding:
    try:
        site.load()
    except ImgkitError as error:
        return _finding("fault", "site settings", str(error), 1)
    return _finding("ok", "site settings", str(site.path()) if site.path().exists() else "none")


def _logins() -> Iterator[Finding]:
    for registry in auth.registries():
        try:
            login = auth.find(registry)
            yield _finding(
                "ok" if login else "note", "login", f"{registry}: {'stored' if login else 'listed, but empty'}"
            )
        except ImgkitError as error:
            yield _finding("note", "login", str(error))


def _secrets(recipe: Recipe, engine: Engine | None) -> Iterator[Finding]:
    try:
        if found := secrets_for(recipe, site.load(), builders.choose(engine, None) if engine else "buildkit"):
            yield _finding("ok", "secrets", f"{recipe.target} has {', '.join(found)}")
    except ImgkitError as error:
        yield _finding("fault", "secrets", str(error), 1)


def _bases(recipe: Recipe, engine: Engine | None) -> Iterator[Finding]:
    for name in recipe.bases:
        try:
            if engine and engine.find(name):
                yield _finding("ok", "base", f"{name} is in the engine")
            elif Reference.parse(name).is_own:
                yield _finding("note", "base", f"{name} has to be built first")
            else:
                yield _finding(
                    "ok", "base", f"{name} can be pulled, as {Upstream(registries_of(engine)).digest(name)[:19]}"
                )
        except ImgkitError as error:
            yield _finding("fault", "base", f"{name}: {error}", 1)


def _devices(project: Project, recipes: Sequence[Recipe]) -> Iterator[Finding]:
    wanted = {recipe.platform.name: recipe.platform for recipe in recipes if not recipe.is_rehearsal}
    present = False
    for platform in (wanted if recipes else vendors.known(project)).values():
        lack = hardware.on_this_host(platform.run).lack(platform)
        if not lack and hardware.wanted_paths(platform.run):
            present = True
            yield _finding("ok", "devices", f"{platform.name} has what it needs")
        elif lack and recipes:
            yield _finding("note", "devices", f"{lack}; device checks cannot run here")
    if not present and not recipes:
        yield _finding("note", "devices", "no accelerator was found; device checks cannot run here")
