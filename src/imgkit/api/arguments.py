"""Turns the arguments that many functions share into what they stand for."""

from pathlib import Path
from typing import TYPE_CHECKING

from imgkit.config.project import Project
from imgkit.util.progress import Progress

if TYPE_CHECKING:
    from imgkit.engine.client import Engine
    from imgkit.engine.image import Image


def project_of(project: Project | str | Path | None) -> Project:
    """The only function that looks at the current folder."""
    if isinstance(project, Project):
        return project
    return Project(Path(project), Path.cwd()) if project else Project.find(Path.cwd())


def in_engine(context: str | None, name: str, pull: bool, progress: Progress | None) -> "tuple[Engine, Image]":
    from imgkit.engine.client import Engine
    from imgkit.engine.pull import obtain

    engine = Engine(context)
    return engine, obtain(engine, name, pull, progress or Progress())
