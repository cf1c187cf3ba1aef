"""Finds the credentials that a build has left in an image. What a later step deleted is still in its layer."""

import contextlib
import hashlib
import json
import posixpath
import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from imgkit.config import dockerignore
from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.image import credential_scan, history
from imgkit.image.credential_scan import Secrets, Suspect
from imgkit.recipe.model import Recipe
from imgkit.registry.reference import Reference
from imgkit.util import credential_files
from imgkit.util.credentials import BUILD_SECRET, RULE, credentials_in, looks_random
from imgkit.util.errors import UsageError
from imgkit.util.files import state_folder, write_whole
from imgkit.util.findings import Finding, Severity
from imgkit.util.text import escaped, some
from imgkit.verify import base_image, config_credentials, policy

# A package's installation makes these, so no step can do without them.
_GENERATED = re.compile(r"/etc/ssh/ssh_host_\w+_key|/etc/ssl/private/ssl-cert-snakeoil\.key")
_FOR_TESTS = re.compile(
    r"(?i)(?<!^/home)/(?:[^/]*[._-])?(?:tests?|testing|test_?data|fixtures?|examples?|samples?|demos?|docs?|specs?|dummy\w*"
    r"|mocks?|third[_-]?party|3rdparty|vendor|_deps|changelog|readme)(?:[._-][^/]*)?(?:/|$)|\.(?:md|rst)$"
)
_CURE = (
    f"List it in {dockerignore.NAME}, give it to its step under `secrets`, or mount it when the image runs. "
    "Deleting it in a later step leaves it in its layer. If it is meant to ship, name the file in a `copy`, or "
    "`accept` it."
)


def findings(engine: Engine, recipe: Recipe, image: Image, secrets: Sequence[str]) -> list[Finding]:
    """`secrets` are the values of those that the build was given."""
    layers, base = base_image.find(engine, recipe, image)
    found = _in_layers(engine, recipe, image, layers, secrets) + config_credentials.findings(engine, image, base)
    if base and base.id != image.id and Reference.parse(recipe.base).is_own:
        found += _of_parent(engine, recipe, engine.image(base.id, image.arch), secrets)
    return found


def _of_parent(engine: Engine, recipe: Recipe, base: Image, secrets: Sequence[str]) -> list[Finding]:
    """A base that is one of the project's targets may have got its tag with no verification."""
    if not (parent := base_image.parent(recipe, base)):
        return []
    faults = (each for each in findings(engine, parent, base, secrets) if each.severity == "fault")
    return [each for each in faults if not any(policy.matches(it, RULE, each.subject) for it in parent.settings.accept)]


def _leaks_folder(recipe: Recipe) -> Path:
    """A step that wrote a secret is taken from the cache when the secret has changed, so such files are remembered."""
    return state_folder() / "leaks" / recipe.name


def _leaked(recipe: Recipe) -> set[Suspect]:
    found = set()
    for path in _leaks_folder(recipe).glob("*.json"):
        with contextlib.suppress(OSError, ValueError, TypeError):
            found.add(Suspect(*json.loads(path.read_bytes())))
    return found


def _remember(recipe: Recipe, leak: Suspect) -> None:
    text = json.dumps(leak)
    with contextlib.suppress(UsageError):
        write_whole(_leaks_folder(recipe) / f"{hashlib.sha256(text.encode()).hexdigest()}.json", text)


def _in_layers(engine: Engine, recipe: Recipe, image: Image, base_layers: int, given: Iterable[str]) -> list[Finding]:
    """For the layers above the first `base_layers`. Each is read once, and then known by its digest."""
    parts = {part for secret in given for part in credentials_in(secret) if _is_distinctive(part)}
    secrets = Secrets(parts, _leaked(recipe))
    numbers = range(base_layers, len(image.layers))
    found = {number: credential_scan.cached(image.layers[number], secrets) for number in numbers}
    if wanted := [number for number, suspects in found.items() if suspects is None]:
        from imgkit.image.engine_layers import read_layers

        scan = partial(credential_scan.scan, secrets=secrets)
        for number, suspects in read_layers(engine, image, wanted, scan, needs_code=any(secrets)).items():
            credential_scan.keep(image.layers[number], secrets, suspects)
            found[number] = suspects
    for leak in {each for suspects in found.values() for each in suspects or () if each.cause == BUILD_SECRET}:
        _remember(recipe, leak)
    packaged = _of_packages(engine, image) if any(found.values()) else set()
    pairs = ((number, each) for number, suspects in found.items() for each in suspects or ())
    judged = _judge(recipe, [each for number, each in pairs if number not in packaged or _is_certain(each)])
    unread = [image.layers[number][:19] for number, suspects in found.items() if suspects is None]
    cure = "Verify the image on the engine that built it."
    return judged + [
        Finding("note", RULE, each, "is not searched: the engine has it only unpacked", cure) for each in unread
    ]


def _of_packages(engine: Engine, image: Image) -> set[int]:
    """The repacked layers that hold only packages. The system's database, which lists their files, is in another."""
    from imgkit.image.resolve import in_engine

    if not any(each.startswith(history.REPACKED) for each in engine.instructions(image)):
        return set()
    entries = history.of_layers(in_engine(engine, image).config(), len(image.layers))
    groups = (history.Group.of(entry) for _, entry in entries)
    return {number for number, group in enumerate(groups) if group and group.has_only_packages}


def _is_certain(suspect: Suspect) -> bool:
    return suspect.cause == BUILD_SECRET or credential_files.is_for_credentials(suspect.path)


def _is_distinctive(part: str) -> bool:
    """A user's or a region's name may be a secret too, and is in many files by chance."""
    return any(map(looks_random, re.findall(r"[^\s._-]+", part))) or (len(part) >= 24 and "/" not in part)


def _judge(recipe: Recipe, suspects: Sequence[Suspect]) -> list[Finding]:
    if not suspects:
        return []
    named = _Named(recipe)
    fetched = tuple(posixpath.join(each, "") for step in recipe.steps for each in step.action.trees)
    faults: dict[str, Finding] = {}
    generated, of_tests = dict[str, None](), dict[str, None]()
    for each in suspects:
        is_certain = _is_certain(each)
        if each in named:
            continue
        if not is_certain and _GENERATED.fullmatch(each.path):
            generated[each.path] = None
        elif not is_certain and (_FOR_TESTS.search(each.path) or each.path.startswith(fetched)):
            of_tests[each.path] = None
        else:
            faults[each.path] = _finding("fault", [each.path], each.cause, _CURE)
    notes = (
        (
            generated,
            "made when its package was installed, so every container has the same private key",
            "Delete it in that step, and make one when the container starts.",
        ),
        (
            of_tests,
            "a key or a password, taken for a test's, an example's or another project's",
            f"If it is real, list it in {dockerignore.NAME}.",
        ),
    )
    return [*faults.values(), *(_finding("note", list(paths), *texts) for paths, *texts in notes if paths)]


def _finding(severity: Severity, paths: Sequence[str], evidence: str, cure: str) -> Finding:
    return Finding(severity, RULE, escaped(some(sorted(paths), 2)), evidence, cure)


class _Named:
    """The files that a recipe or its Dockerfile asks for one by one, and not with their folder or by a wildcard."""

    def __init__(self, recipe: Recipe) -> None:
        self._paths = {path for step in recipe.steps for path in step.action.named_files}
        self._hashes, self._names = set[str](), set[str]()
        for source in context.sources if (context := recipe.build_context) else ():
            assert context
            file = context.top / source.path
            if not file.exists():  # on a host that only verifies
                self._names.add(posixpath.basename(source.path))
            elif file.is_file():
                with contextlib.suppress(OSError), file.open("rb") as opened:
                    self._hashes.add(hashlib.sha256(opened.read(credential_scan.TEXT_BYTES)).hexdigest())

    def __contains__(self, suspect: Suspect) -> bool:
        name = posixpath.basename(suspect.path)
        return suspect.path in self._paths or suspect.sha256 in self._hashes or name in self._names
