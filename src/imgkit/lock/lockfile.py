"""The lock file, images/NAME/lock.json: a digest for each base tag and a commit for each tracked git ref."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from imgkit.base import serial
from imgkit.base.errors import Place, UsageError
from imgkit.base.files import write_whole
from imgkit.config.project import Project
from imgkit.oci.reference import Reference
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import Pins, tracking

FORMAT = 1


@dataclass(frozen=True)
class LockedBase:
    """`digest` is what the tag named, and `arch` has the image of each architecture in it."""

    digest: str
    arch: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    bases: dict[str, LockedBase] = field(default_factory=dict)
    refs: dict[str, str] = field(default_factory=dict)

    @property
    def pins(self) -> Pins:
        return Pins({name: base.digest for name, base in self.bases.items()}, self.refs)


@dataclass(frozen=True)
class Lock:
    recipe: str
    variants: dict[str, Entry] = field(default_factory=dict)
    format: int = FORMAT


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
        if isinstance(data, dict) and data.get("format") != FORMAT:
            raise UsageError(
                f"this imgkit reads lock format {FORMAT} only", place=Place(file), advice="Upgrade imgkit."
            )
        lock = serial.restore(Lock, data)
        for entry in lock.variants.values():
            for pin in (*entry.pins.bases.values(), *entry.refs.values()):
                if not re.fullmatch(r"(sha256:)?[0-9a-f]{40,64}", pin):
                    raise ValueError(f"{pin!r} is neither a digest nor a commit")
    except FileNotFoundError:
        return Lock(name)
    except (OSError, ValueError, RecursionError) as error:
        place = Place(file, getattr(error, "lineno", 0))
        raise UsageError(f"not a lock file: {error}", place=place, advice="Delete it, and run `imgkit lock`.") from None
    if lock.recipe != name:
        raise UsageError(
            f"this is the lock of '{lock.recipe}'", place=Place(file), advice="Delete it, and run `imgkit lock`."
        )
    return lock


def write(project: Project, lock: Lock) -> None:
    write_whole(path_of(project, lock.recipe), json.dumps(asdict(lock), indent=2, sort_keys=True) + "\n")


def pins(recipe: Recipe) -> Pins:
    """What the lock holds for this target. What --set or --base changed is simply not pinned."""
    if not (entry := read(recipe.project, recipe.name).variants.get(recipe.variant)):
        return Pins()
    bases, refs = pinnable(recipe)
    wanted, held = {*bases, *refs}, {*entry.bases, *entry.refs}
    if wanted != held and not recipe.overridden:
        changes = [f"it lacks {name}" for name in sorted(wanted - held)]
        changes += [f"the recipe no longer uses {name}" for name in sorted(held - wanted)]
        raise UsageError(
            f"the lock is stale for {recipe.target}: {'; '.join(changes)}",
            place=Place(str(recipe.project.shown(path_of(recipe.project, recipe.name)))),
            advice=f"Run `imgkit lock {recipe.target}`.",
        )
    return Pins(
        {name: entry.bases[name].digest for name in bases if name in held},
        {name: entry.refs[name] for name in refs if name in held},
    )
