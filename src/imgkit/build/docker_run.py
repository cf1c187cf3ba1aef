"""The `docker run` command that starts an image with its platform's hardware."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from imgkit.recipe.model import Recipe
from imgkit.util.errors import CheckError
from imgkit.vendors import hardware
from imgkit.vendors.platform import RunSettings


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """With `offline` no engine is asked: the hardware is looked for on this host, and what it lacks is no error."""

    image: str | None = None
    arguments: Sequence[str] = ()
    volumes: Sequence[str] = ()
    env: Sequence[str] = ()
    publish: Sequence[str] = ()
    network: str | None = None
    device: bool = True
    terminal: bool = False
    offline: bool = False
    context: str | None = None


@dataclass(frozen=True)
class RunCommand:
    argv: list[str]
    missing: tuple[str, ...]


def docker_run(context: str | None, terminal: bool) -> list[str]:
    return ["docker", *(["--context", context] if context else []), "run", "--rm", "-it" if terminal else "-i"]


def command(recipe: Recipe, options: RunOptions) -> RunCommand:
    image = options.image or recipe.tag
    context = options.context or recipe.settings.verify_context or recipe.settings.context
    platform = recipe.platform if options.device else replace(recipe.platform, run=RunSettings())
    if options.offline:
        attachment, podman = hardware.on_this_host(platform.run), False
    else:
        from imgkit.engine.client import Engine
        from imgkit.engine.devices import survey

        engine = Engine(context)
        attachment, podman = survey(engine, engine.image(image), platform), engine.is_podman
        if lack := attachment.lack(platform):
            raise CheckError(lack, advice="Install the vendor's driver, or use --no-device.")
    attachment = replace(attachment, settings=replace(platform.run, network=options.network or platform.run.network))
    passed = {"--volume": options.volumes, "--env": options.env, "--publish": options.publish}
    argv = docker_run(context, options.terminal)
    argv += attachment.flags(podman)
    argv += [word for flag, specs in passed.items() for spec in specs for word in (flag, spec)]
    return RunCommand([*argv, image, *options.arguments], attachment.missing)
