"""Finds the credentials that a build has left in an image's layers. What a later step deleted is still in them."""

import contextlib
import hashlib
import posixpath
import re
from collections.abc import Iterable, Sequence
from functools import partial

from imgkit.config import dockerignore
from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.image import credential_scan, history
from imgkit.image.credential_scan import BUILD_SECRET, Suspect
from imgkit.recipe.model import Recipe
from imgkit.util import credential_files
from imgkit.util.credentials import RULE, credentials_in, looks_random
from imgkit.util.findings import Finding, Severity
from imgkit.util.text import escaped, some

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


def findings(
    engine: Engine, recipe: Recipe, image: Image, base_layers: int, secrets: Iterable[str] = ()
) -> list[Finding]:
    """For the layers above the first `base_layers`. Each is read once, and then known by its digest.

    `secrets` are the values of those that the build was given. A fault's subject is the file's path.
    """
    parts = {part for secret in secrets for part in credentials_in(secret) if _is_distinctive(part)}
    found = {
        number: credential_scan.cached(image.layers[number], parts) for number in range(base_layers, len(image.layers))
    }
    if wanted := [number for number, suspects in found.items() if suspects is None]:
        from imgkit.image.engine_layers import read_layers

        scan = partial(credential_scan.scan, secrets=parts)
        for number, suspects in read_layers(engine, image, wanted, scan, needs_code=bool(parts)).items():
            credential_scan.keep(image.layers[number], parts, suspects)
            found[number] = suspects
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
