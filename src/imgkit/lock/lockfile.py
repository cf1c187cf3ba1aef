"""The lock file, images/NAME/lock.json: digests of base tags, commits of git refs, and versions of packages."""

import hashlib
import itertools
import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import get_args

from imgkit.config import values
from imgkit.config.project import Project
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import Pins, StepPins, tracking
from imgkit.registry.reference import Reference
from imgkit.util import serialization
from imgkit.util.errors import Place, UsageError
from imgkit.util.files import remove_drafts, write_whole

# A lock with packages has a format of its own, since an imgkit that reads only the first would build without them.
_PLAIN, _WITH_PACKAGES, _WITH_CONDA = 1, 2, 3
_MEND = "Mend or restore it. Or delete it and run `imgkit lock`, with --packages if it had any."


@dataclass(frozen=True)
class LockedBase:
    """`digest` is what the tag named, and `arch` has the image of each architecture in it."""

    digest: str
    arch: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    bases: dict[str, LockedBase] = field(default_factory=dict)
    refs: dict[str, str] = field(default_factory=dict)
    packages: dict[str, tuple[StepPins, ...]] = field(default_factory=dict)

    @property
    def pins(self) -> Pins:
        return Pins({name: base.digest for name, base in self.bases.items()}, self.refs)


@dataclass(frozen=True)
class Lock:
    recipe: str
    variants: dict[str, Entry] = field(default_factory=dict)


def path_of(project: Project, name: str) -> Path:
    return project.images / name / "lock.json"


def pinnable(recipe: Recipe) -> tuple[list[str], list[str]]:
    """The bases and the refs that a lock holds. Another target's image is in no registry."""
    bases = [base for base in recipe.bases if not Reference.parse(base).is_own and "@" not in base]
    return bases, [tracking(url, ref) for url, ref in recipe.tracked]


def read(project: Project, name: str) -> Lock:
    path = path_of(project, name)
    file = str(project.shown(path))
    try:
        data = json.loads(path.read_bytes())
        if isinstance(data, dict) and data.get("format") not in (_PLAIN, _WITH_PACKAGES, _WITH_CONDA):
            if type(data.get("format")) is not int:
                raise ValueError("its `format` is not a number")
            cause = f"this imgkit reads lock formats {_PLAIN} to {_WITH_CONDA} only"
            raise UsageError(cause, place=Place(file), advice="Upgrade imgkit.")
        lock = serialization.restore(Lock, data)
        for entry in lock.variants.values():
            for pin in (*entry.pins.bases.values(), *entry.refs.values()):
                if not re.fullmatch(r"(sha256:)?[0-9a-f]{40,64}", pin):
                    raise ValueError(f"{pin!r} is neither a digest nor a commit")
            _refuse_bad_packages(entry.packages)
    except FileNotFoundError:
        return Lock(name)
    except (OSError, ValueError, RecursionError) as error:
        place = Place(file, getattr(error, "lineno", 0))
        raise UsageError(f"not a lock file: {error}", place=place, advice=_MEND) from None
    if lock.recipe != name:
        raise UsageError(f"this is the lock of '{lock.recipe}'", place=Place(file), advice=_MEND)
    return lock


def _refuse_bad_packages(packages: dict[str, tuple[StepPins, ...]]) -> None:
    for arch in packages.keys() - get_args(values.Arch):
        raise ValueError(f"{arch!r} is no architecture")
    for step in (step for steps in packages.values() for step in steps):
        form = r"[a-z0-9._-]+==[\w.!+]+" if step.files else r"[a-z0-9-]+==\d[\w.!+-]*"
        for text in map("==".join, step.versions.items()):
            if not re.fullmatch(form, text, re.ASCII):
                raise ValueError(f"{text!r} is not a package's lower-case name and its version")
        for url in step.files:
            if not re.fullmatch(r"\w+://[!-~]+\.(conda|tar\.bz2)#[0-9a-f]{32}", url):
                raise ValueError(f"{url!r} is not the URL of a conda package with its MD5")


def store(recipe: Recipe, entry: Entry) -> None:
    _write(path_of(recipe.project, recipe.name), _with(recipe, entry))


def propose(recipe: Recipe, entry: Entry) -> Path:
    """Writes a lock beside the recipe's own, which stays as it is."""
    name = "lock.proposed.json" if len(recipe.variants) == 1 else f"lock.proposed.{recipe.tag.partition(':')[2]}.json"
    _write(path := path_of(recipe.project, recipe.name).with_name(name), _with(recipe, entry))
    return path


def _with(recipe: Recipe, entry: Entry) -> Lock:
    """Read only now, since another run may have locked another variant meanwhile."""
    held = read(recipe.project, recipe.name)
    return Lock(
        held.recipe,
        {name: own for name, own in held.variants.items() if name in recipe.variants} | {recipe.variant: entry},
    )


def _write(path: Path, lock: Lock) -> None:
    data = asdict(lock)
    for entry in data["variants"].values():
        if not entry["packages"]:
            del entry["packages"]
    steps = [step for entry in data["variants"].values() for own in entry.get("packages", {}).values() for step in own]
    for step in (step for step in steps if not step["files"]):
        del step["files"]
    has_packages = any(entry.packages for entry in lock.variants.values())
    data["format"] = (
        _WITH_CONDA if any("files" in step for step in steps) else _WITH_PACKAGES if has_packages else _PLAIN
    )
    remove_drafts(path.parent, path.name)
    write_whole(path, json.dumps(data, indent=2, sort_keys=True) + "\n")


def entry_of(recipe: Recipe) -> Entry:
    return read(recipe.project, recipe.name).variants.get(recipe.variant, Entry())


def pins(recipe: Recipe) -> Pins:
    """What the lock holds for this target. What --set or --base changed is simply not pinned."""
    if not (entry := read(recipe.project, recipe.name).variants.get(recipe.variant)):
        return Pins()
    bases, refs = pinnable(recipe)
    wanted, held = {*bases, *refs}, {*entry.bases, *entry.refs}
    changes = [f"it lacks {name}" for name in sorted(wanted - held)]
    changes += [f"the recipe no longer uses {name}" for name in sorted(held - wanted)]
    if changes and not recipe.overridden:
        raise _stale(recipe, changes, "")
    stale = stale_packages(recipe, entry)
    # Only a machine of another architecture can mend that one's pins, so they do not stop the work on this one.
    if stale and stale.keys() == entry.packages.keys() and not recipe.overridden:
        raise _stale(recipe, next(iter(stale.values())), " --packages")
    packages = {
        arch: _above_any_change(recipe, arch, steps)
        for arch, steps in entry.packages.items()
        if recipe.overridden or arch not in stale
    }
    return Pins(
        {name: entry.bases[name].digest for name in bases if name in held},
        {name: entry.refs[name] for name in refs if name in held},
        {} if changes else packages,
    )


def _above_any_change(recipe: Recipe, arch: str, steps: tuple[StepPins, ...]) -> tuple[StepPins, ...]:
    """What a step installs depends on what the steps above it did."""
    held = {each.key: each for each in steps}
    return tuple(held[key] for key in itertools.takewhile(held.__contains__, recipe.installers(arch)))


def stale_packages(recipe: Recipe, entry: Entry) -> dict[str, list[str]]:
    """For each architecture whose pins are not for exactly the recipe's steps, how they differ."""
    found = {}
    for arch, steps in entry.packages.items():
        wanted, held = recipe.installers(arch), {each.key: each for each in steps}
        found[arch] = [f"it has no packages for '{wanted[key].public_title}'" for key in wanted if key not in held]
        found[arch] = found[arch] or [f"the step '{held[key].step}' is gone" for key in held if key not in wanted]
    return {arch: changes for arch, changes in found.items() if changes}


def packages_for(recipe: Recipe, pinned: Pins, arch: str, required: bool = False) -> tuple[StepPins, ...]:
    """A target whose packages are locked on one architecture is not built without pins on another."""
    if arch not in pinned.packages and (pinned.packages or required):
        raise _stale(recipe, [f"it has no packages for today's steps on {arch}"], f" --packages --arch {arch}")
    return pinned.packages.get(arch, ())


def packages_hash(steps: tuple[StepPins, ...]) -> str:
    """Stands for the pins in an image's label, which has no room for them. Empty if there are none."""
    versions = json.dumps({each.key: each.files or each.versions for each in steps}, sort_keys=True)
    return "sha256:" + hashlib.sha256(versions.encode()).hexdigest() if steps else ""


def _stale(recipe: Recipe, changes: list[str], flags: str) -> UsageError:
    return UsageError(
        f"the lock is stale for {recipe.target}: {'; '.join(changes)}",
        place=Place(str(recipe.project.shown(path_of(recipe.project, recipe.name)))),
        advice=f"Run `imgkit lock {recipe.target}{flags}`.",
    )
