"""Registries, reached as an engine would reach them."""

from imgkit.engine.client import Engine
from imgkit.registry.client import Registries
from imgkit.registry.tls import EngineSettings
from imgkit.util.errors import EngineError
from imgkit.util.progress import Progress


def registries_of(engine: Engine | str | None, progress: Progress | None = None, *, brief: bool = False) -> Registries:
    """`engine` may be the name of a context. It is asked only when its settings matter, and need not exist."""

    def settings() -> EngineSettings:
        try:
            config = (engine if isinstance(engine, Engine) else Engine(engine)).info().get("RegistryConfig") or {}
        except EngineError:
            return EngineSettings()
        return EngineSettings(
            tuple(name for name, each in (config.get("IndexConfigs") or {}).items() if not each.get("Secure", True)),
            tuple(config.get("InsecureRegistryCIDRs") or ()),
            tuple(config.get("Mirrors") or ()),
        )

    return Registries(settings, progress, brief=brief)
