"""Layer cache in a registry, for engines that start empty. A cache that cannot be read or written fails no build."""

import contextlib
import hashlib
import re
from collections.abc import Callable, Generator, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace

from docker.errors import APIError

from imgkit.engine.buildkit.progress import NOT_WRITTEN
from imgkit.engine.client import Engine
from imgkit.engine.dockerfile import LAYERED
from imgkit.engine.events import BuildRequest, Built, Cache, Event, Failed, Finished, Noted
from imgkit.engine.registries import registries_of
from imgkit.registry import auth
from imgkit.registry.client import Registries
from imgkit.registry.reference import Reference
from imgkit.util.errors import ImgkitError, UsageError

Build = Callable[[BuildRequest], Iterator[Event]]
# Registries such as ECR and Harbor refuse the default, an index of layers.
_EVERY_STAGE = {"mode": "max", "image-manifest": "true", "oci-mediatypes": "true", "ignore-error": "true"}
_FROM_A_STEP = re.compile(r"(?:exit code|exit status):? \d+\s*$")
_TAG_CHARACTERS = 128


def repository(name: str) -> Reference:
    found = Reference.parse(name)
    if found.tag or found.digest or found.is_own:
        raise UsageError(
            f"--cache names a repository in a registry, and {name} is not one",
            advice="Write it like registry.example.com/team/cache. imgkit gives each target its own tags there.",
        )
    return found


def of(name: str, target: str, arch: str) -> Cache:
    place = _tagged(repository(name), f"{target.replace(':', '_')}-{arch}")
    return Cache(place, auth.find(place.registry))


def _tagged(place: Reference, text: str) -> Reference:
    tag = re.sub(r"[^\w.-]|^[.-]", "_", text, flags=re.ASCII)
    if len(tag) > _TAG_CHARACTERS:
        tag = f"{tag[: _TAG_CHARACTERS - 13]}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    return place.tagged(tag)


def _beside(cache: Cache, suffix: str) -> Reference:
    return _tagged(cache.place, f"{cache.place.tag}--{suffix}")


@dataclass
class _Outcome:
    """`end` is the build's last event, and `cache` has what it read."""

    cache: Cache
    end: Built | Failed | None = None
    finished: set[int] = field(default_factory=set)
    ran: set[int] = field(default_factory=set)


def with_export(build: Build, request: BuildRequest, cache: Cache) -> Iterator[Event]:
    """For a BuildKit that writes the layers of every stage to a registry by itself."""

    def writing(place: Reference) -> dict[str, str]:
        return {"type": "registry", "ref": str(place), **_EVERY_STAGE}

    unfinished = _beside(cache, "unfinished")
    done = yield from _reading(
        build, request, replace(cache, reads=(cache.place, unfinished), writes=writing(cache.place))
    )
    if above := _above_the_failure(request, done.end):
        yield from _aside(
            build, replace(above, keeps_image=False, cache=replace(done.cache, writes=writing(unfinished)))
        )
    yield from filter(None, [done.end])


def by_stage(build: Build, request: BuildRequest, cache: Cache, engine: Engine) -> Iterator[Event]:
    """The older store can only put one stage's cache into that stage's image, so each is pushed as an image."""
    instructions, unfinished = request.dockerfile.instructions, _beside(cache, "unfinished-stage")
    ends = {each.stage: number for number, each in enumerate(instructions) if each.keyword in LAYERED}
    registries = registries_of(engine)
    places = [*(_stage_place(cache, stage) for stage in ends), unfinished]
    whole = {place: _is_whole(registries, place) for place in places}
    # Docker 20.10 would wait for ever for a layer that is lost.
    usable = tuple(place for place in whole if whole[place] is not False)
    if len(usable) < len(whole):
        yield Noted(f"the cache in {cache.place.repository} has lost layers, so part of it is not used")
    done = yield from _reading(build, request, replace(cache, reads=usable))
    stored = {place for place in whole if whole[place]}
    yield from _write_stages(build, engine, _chosen_stages(request, done, ends, stored, unfinished))
    yield from filter(None, [done.end])


def _stage_place(cache: Cache, stage: str) -> Reference:
    return _beside(cache, f"stage-{stage}")


def _chosen_stages(
    request: BuildRequest, done: _Outcome, ends: Mapping[str, int], stored: Set[Reference], unfinished: Reference
) -> dict[Reference, BuildRequest]:
    """For each place that is to be written, the build that makes its image. `ends` has each stage's last layer."""
    places = {stage: _stage_place(done.cache, stage) for stage in ends}
    # A stage that has not run to its end would run now.
    changed = [stage for stage, end in ends.items() if end in done.ran]
    unchanged = [stage for stage, end in ends.items() if end in done.finished - done.ran]
    stages = changed + [stage for stage in unchanged if places[stage] not in stored]
    parts = {places[stage]: replace(request, stage=stage) for stage in stages}
    if above := _above_the_failure(request, done.end):
        parts[unfinished] = above
    own = [places[stage] for stage in changed]
    for place, part in parts.items():
        # A step that is found both in the engine and in a registry would be left out of the cache that is written.
        reads = tuple(each for each in done.cache.reads if place not in own or each not in (*own, unfinished))
        parts[place] = replace(part, cache=replace(done.cache, reads=reads, writes={"type": "inline"}))
    return parts


def _write_stages(build: Build, engine: Engine, parts: Mapping[Reference, BuildRequest]) -> Iterator[Event]:
    for place, part in parts.items():
        if made := (yield from _aside(build, part)):
            yield from _push(engine, made, place)


def _reading(build: Build, request: BuildRequest, cache: Cache) -> Generator[Event, None, _Outcome]:
    """Passes on every event but the last, since nobody listens after that."""
    done = _Outcome(replace(cache, reads=()) if request.no_cache else cache)
    for event in build(replace(request, cache=done.cache)):
        if isinstance(event, Built | Failed):
            done.end = event
        else:
            if isinstance(event, Finished):
                done.finished.add(event.instruction)
                done.ran |= set() if event.cached else {event.instruction}
            yield event
    if isinstance(done.end, Failed) and done.cache.reads and _is_the_caches(done.end, cache):
        yield Noted(f"the cache in {cache.place.repository} is damaged, so it is not used: {done.end.message[-300:]}")
        return (yield from _reading(build, request, replace(cache, reads=())))
    return done


def _is_the_caches(failure: Failed, cache: Cache) -> bool:
    """Layers are fetched only when a step needs them, and by then the registry may have lost them."""
    signs = (f"{cache.place.path}/blobs/", "could not fetch content descriptor")  # as each store says it
    return not _FROM_A_STEP.search(failure.message) and any(sign in failure.message for sign in signs)


def _above_the_failure(request: BuildRequest, end: Built | Failed | None) -> BuildRequest | None:
    """BuildKit keeps nothing of a build that fails, and mending the failed step is the likeliest next edit."""
    if not isinstance(end, Failed) or end.instruction is None or not _FROM_A_STEP.search(end.message):
        return None
    dockerfile = request.dockerfile
    text = "\n".join(dockerfile.text.split("\n")[: dockerfile.instructions[end.instruction].line - 1])
    above = replace(dockerfile, text=text, instructions=dockerfile.instructions[: end.instruction])
    return replace(request, dockerfile=above)


def _aside(build: Build, request: BuildRequest) -> Generator[Event, None, str]:
    """A build of steps that have all run already, only to write their cache. Returns its image, if it made one."""
    made = ""
    for event in build(replace(request, no_cache=False)):
        if isinstance(event, Built):
            made = event.image
        elif isinstance(event, Failed):
            yield Noted(f"{NOT_WRITTEN}: {event.message[-300:]}")
        elif isinstance(event, Noted) and event.text.startswith(NOT_WRITTEN):
            yield event
    return made


def _is_whole(registries: Registries, place: Reference) -> bool | None:
    """None where there is no such image, or the registry does not tell."""
    with contextlib.suppress(ImgkitError):
        if manifest := registries.manifest(place):
            return all(registries.has_blob(place, layer["digest"]) for layer in manifest.fields.get("layers") or ())
    return None


def _push(engine: Engine, image: str, place: Reference) -> Iterator[Event]:
    try:
        engine.api.tag(image, place.repository, place.tag, force=True)
        engine.push(place)
    except (ImgkitError, APIError) as error:
        yield Noted(f"{NOT_WRITTEN}: {str(error).splitlines()[0]}")
    finally:
        with contextlib.suppress(OSError):
            engine.api.remove_image(str(place), noprune=True)
