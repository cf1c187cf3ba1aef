"""Resolves a build's bases and Dockerfile, and refuses now what would fail hours later."""

import contextlib
import hashlib
import json
import re
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timezone

from imgkit.build import site as sites
from imgkit.build.build_args import changed, is_proxy
from imgkit.build.options import BuildOptions
from imgkit.config import context_snapshot
from imgkit.dockerfile.input_hash import input_hash
from imgkit.dockerfile.options import RenderOptions
from imgkit.engine import builders
from imgkit.engine.buildkit import filesync, registry_cache
from imgkit.engine.client import Engine
from imgkit.engine.dockerfile import LAYERED, Dockerfile
from imgkit.engine.events import BuildRequest, Cache
from imgkit.engine.image import Image
from imgkit.lock import lockfile, upstream
from imgkit.recipe.model import Point, Recipe
from imgkit.recipe.pins import Pins, StepPins, tracking
from imgkit.registry import labels
from imgkit.registry.reference import Reference
from imgkit.util import limits
from imgkit.util.errors import BuildError, ReleaseError, UsageError
from imgkit.util.progress import Progress

_pulling: dict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)


@dataclass(frozen=True)
class Prepared:
    """`key` stands for all that decides the image, so that an equal one needs no build, and no `request`."""

    builder: builders.Builder
    arch: str
    request: Callable[[], BuildRequest]
    key: str
    base: Image | None
    packages: tuple[StepPins, ...]


def prepare(
    engine: Engine,
    recipe: Recipe,
    pins: Pins,
    options: BuildOptions,
    progress: Progress,
    until: Point | None = None,
    extract: str = "",
) -> Prepared:
    site = sites.load()
    builder = builders.choose(engine, options.builder)
    secrets = secrets_for(recipe, site, builder)
    arch = options.arch or engine.arch
    caching = _cache(recipe, options, builder, arch)
    files = context_snapshot.take(context) if (context := recipe.build_context) else None
    # With this architecture's alone, another's new pins rerun no step here.
    packages = lockfile.packages_for(recipe, pins, arch)
    pins = replace(pins, packages={arch: packages} if packages else {})
    arguments = changed(recipe, options.build_args)
    recipe = recipe.on((arch, engine.arch), arguments)
    bases = {
        name: _base(engine, recipe, pins.base(name), recipe.arch_of(name, arch), options.pull, progress)
        for name in recipe.bases
    }
    pins = _with_refs(recipe, pins)
    flavour = RenderOptions(
        mounts=builder != "classic",
        traces=True,
        variables=site.variables,
        secret_variables=site.secret_variables,
        apt_mirrors=site.apt_mirrors,
        ca_bundle=bool(site.ca_bundle),
        nonce="" if all(pins.commit(*each) for each in recipe.tracked) else uuid.uuid4().hex,
        until=until,
        # The classic builder would leave the stage behind as an image, and COPY gives other characters a meaning.
        extract=extract if builder != "classic" and re.fullmatch(r"[\w/.-]+", extract) else "",
    )
    content = files.digest if files else ""
    decisive = [input_hash(recipe, content), [image.identity.key for image in bases.values()], pins.refs, arguments]
    # A release goes by the labels, so an image whose labels name other digests cannot serve.
    resolved = {name: _identity(Reference.parse(pins.base(name)), image) for name, image in bases.items()}
    decisive += [resolved, arch, lockfile.packages_hash(packages)]
    decisive += [filesync.shared_key(files)] if files else []  # under another, the engine's copy may have been stale
    decisive += [str(caching.place)] if caching else []  # an image that was built without it has not filled it

    def request() -> BuildRequest:
        from imgkit.dockerfile.renderer import render

        # An image that is removed after its use must be nobody else's.
        stamp = {labels.PARTIAL: uuid.uuid4().hex}
        if not until:
            stamp = _labels(recipe, bases.get(recipe.base), resolved | dict(pins.refs), arguments, packages)
        dockerfile = render(recipe, pins, replace(flavour, labels=stamp), content)
        _refuse_what_cannot_work(recipe, dockerfile, bases)
        proxies = {name: value for name, value in options.build_args.items() if is_proxy(name)}
        return BuildRequest(
            dockerfile,
            arch,
            {pins.base(name): image for name, image in bases.items()},
            engine.proxy_arguments() | site.proxies | proxies | arguments,
            secrets,
            options.network or site.network,
            options.no_cache,
            files,
            caching,
            is_repacked=recipe.is_repacked and not until,
        )

    key = hashlib.sha256(json.dumps([*decisive, asdict(flavour)], sort_keys=True).encode()).hexdigest()
    return Prepared(builder, arch, request, key, bases.get(recipe.base), packages)


def secrets_for(recipe: Recipe, site: sites.Site, builder: builders.Builder) -> dict[str, bytes]:
    secrets = {name: value for name, read in sites.secret_readers(recipe, site).items() if (value := read())}
    if secrets and builder == "classic":
        raise UsageError(
            f"{recipe.target} needs BuildKit, for {', '.join(secrets)}",
            advice="The classic builder would have to put a secret into a layer. Use Docker 20.10 or later.",
        )
    return secrets


def _cache(recipe: Recipe, options: BuildOptions, builder: builders.Builder, arch: str) -> Cache | None:
    if not options.cache:
        return None
    if builder == "classic":
        raise UsageError("--cache needs BuildKit", advice="Use Docker 20.10 or later, or name a builder of buildx's.")
    return registry_cache.of(options.cache, recipe.target, arch)


def _base(engine: Engine, recipe: Recipe, name: str, arch: str, refresh: bool, progress: Progress) -> Image:
    reference = Reference.parse(name)
    with _pulling[engine.name, name]:
        image = engine.find(name, arch)
        if not image or image.arch != arch or (refresh and not reference.digest and image.digest_in(reference)):
            progress.step(recipe.target, f"pull {name}")
            try:
                image = engine.pull(reference, arch)
            except ReleaseError as error:
                advice = f"{error.advice} --base names another image."
                raise BuildError(f"no base for {recipe.target}: {error.cause}", advice=advice) from None
    if image.arch != arch:
        raise BuildError(
            f"{name} is for {image.arch}, and this build is for {arch}", advice="Use --arch, or another base."
        )
    return image


def _with_refs(recipe: Recipe, pins: Pins) -> Pins:
    """Without its commit, the step that fetches a branch would be taken from the cache for ever."""
    refs = dict(pins.refs)
    for url, ref in recipe.tracked:
        # Where only the build can reach the repository, it resolves the ref itself.
        with contextlib.suppress(ReleaseError):
            refs[tracking(url, ref)] = pins.commit(url, ref) or upstream.resolve_ref(url, ref)
    return replace(pins, refs=refs)


def _identity(base: Reference, image: Image) -> str:
    """For another target's image, Podman gives a digest that no registry will know it by."""
    return image.identity.key if base.is_own else base.digest or image.digest_in(base) or image.identity.key


def _labels(
    recipe: Recipe,
    base_image: Image | None,
    resolved: dict[str, str],
    arguments: dict[str, str],
    packages: tuple[StepPins, ...],
) -> dict[str, str]:
    from imgkit.verify.base_image import record

    return {
        labels.OCI + "created": datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        labels.OCI + "base.name": recipe.base,
        labels.OCI + "base.digest": resolved.get(recipe.base, ""),
        labels.BASE: record(recipe, base_image),
        **upstream.provenance(recipe.project.root),
        labels.RESOLVED: json.dumps(resolved, sort_keys=True),
        labels.PACKAGES: lockfile.packages_hash(packages),
        labels.OVERRIDES: json.dumps(dict(recipe.overrides), sort_keys=True),
        labels.ARGUMENTS: json.dumps(arguments, sort_keys=True),
    }


def _refuse_what_cannot_work(recipe: Recipe, dockerfile: Dockerfile, bases: dict[str, Image]) -> None:
    context = recipe.build_context
    if recipe.own and not (context and any(source.path == "." for source in context.sources)):
        for name, place in recipe.own.images.items():
            if any(re.match(r"(?i)(COPY|ADD) (?!.*--from=)", trigger) for trigger in bases[name].triggers):
                raise UsageError(
                    f"an ONBUILD of {name} copies files of the context, and imgkit sends only those that are named",
                    place=place,
                    advice="Name the whole context below that FROM, with: RUN --mount=target=/context true",
                )
    for stage in recipe.stages:
        name, under = recipe.base_of(stage), recipe.stages_under(stage)
        if not (base := bases.get(name)):
            continue
        own = [each for each in dockerfile.instructions if each.stage in under]
        added = sum(each.keyword in LAYERED for each in own)
        if len(base.layers) + added > limits.IMAGE_LAYERS:
            raise UsageError(
                f"{name} has {len(base.layers)} layers and the recipe adds {added}; "
                f"Docker allows {limits.IMAGE_LAYERS}",
                place=stage.place,
                advice="Join steps, do them in a stage and copy the result, or flatten the base.",
            )
        for argument in sorted(recipe.build_args.keys() & base.env.keys()):
            raise UsageError(
                f"{name} sets {argument} in its ENV, which would win over the build argument of that name",
                place=stage.place,
                advice="Rename the argument, or use `vars:`, which nothing can shadow.",
            )
        has_steps = any(each.keyword == "RUN" for each in own if each.stage in {one.name for one in recipe.stages})
        if has_steps and not base.runs_as_root and not recipe.user:
            raise UsageError(
                f"{name} runs as '{base.user}', and steps need root",
                place=stage.place,
                advice=f"Add `user: {base.user}`. Steps then run as root, and the image as that user.",
            )
