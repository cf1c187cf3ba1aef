"""`imgkit repack`: any image, into a registry or the engine."""

import contextlib
from dataclasses import dataclass

from imgkit.engine.client import Engine
from imgkit.engine.registries import registries_of
from imgkit.facts.size import Pull
from imgkit.image.reader import ImageReader
from imgkit.image.resolve import in_engine, in_registry
from imgkit.registry.reference import Reference
from imgkit.repack import destinations, run
from imgkit.repack.run import Plan, RepackedLayer
from imgkit.size import pull
from imgkit.util.errors import UsageError
from imgkit.util.progress import Progress


@dataclass(frozen=True, kw_only=True)
class Repacked:
    """`layers` lie above the `kept` ones of the base. `pull` is for a node that has the image which it is like."""

    image: str
    digest: str
    kept: int
    layers: tuple[RepackedLayer, ...]
    pruned: int
    pull: Pull | None


def destination_of(name: str) -> tuple[Reference, bool]:
    """With whether it is in a registry: nothing goes to Docker Hub unless its name says docker.io."""
    to = Reference.parse(name)
    if to.digest:
        raise UsageError(f"--to names a tag, and {name} has a digest")
    return to.tagged(to.version), to.has_host or name.startswith(("docker.io/", "index.docker.io/"))


def repack(source: ImageReader, name: str, plan: Plan, context: str | None, progress: Progress) -> Repacked:
    (to, is_remote), arch = destination_of(name), source.image.arch
    with contextlib.ExitStack() as stack:
        if is_remote:
            registries = registries_of(context, progress)
            registries.refuse_unwritable(to)
            present = in_registry(to, arch, registries) if registries.image(to, arch) else None
            donors = list(filter(None, (plan.like, present, source)))
            done = run.repack(source, plan, destinations.ToRegistry(registries, to, donors, stack), progress, name)
            result = in_registry(to.at(done.digest), arch, registries)
        else:
            engine = source.engine or Engine(context)
            present = in_engine(engine, held) if (held := engine.find(str(to), arch)) else None
            donors = list(filter(None, (plan.like, present, source)))
            done = run.repack(source, plan, destinations.of_engine(engine, donors, stack), progress, name)
            engine.tag(image := destinations.loaded(engine, done.digest, arch), to)
            result = in_engine(engine, image)
    cost = pull.between(plan.like, result, compresses=True) if plan.like else None
    return Repacked(
        image=str(to), digest=done.digest, kept=done.kept, layers=done.layers, pruned=done.pruned, pull=cost
    )
