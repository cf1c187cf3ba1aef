"""The `project` argument."""

from pathlib import Path

from imgkit.config.project import Project


def project_of(project: Project | str | Path | None) -> Project:
    """The only function that looks at the current folder."""
    if isinstance(project, Project):
        return project
    return Project(Path(project), Path.cwd()) if project else Project.find(Path.cwd())
