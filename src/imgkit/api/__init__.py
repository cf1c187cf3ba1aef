"""What the commands do, as functions. The names in `__all__` are the public Python interface.

Nothing here prints or exits. An expected failure raises an ImgkitError, whose `exit_code` is the command's.
"""

import importlib
from typing import TYPE_CHECKING

from imgkit.api.builds import bake, build, doctor, render, run_command, shell, tools, verify, write_dockerfiles
from imgkit.api.documents import html, junit, nightly_html, nightly_summary, sbom, size_html
from imgkit.api.hosts import fit
from imgkit.api.images import blame, diff, inspect, size, try_image
from imgkit.api.patches import check_patches, new_patch, refresh_patch
from imgkit.api.publish import attach, lock, nightly, plan, public_key, release, release_cells, releases, stored_reports
from imgkit.api.recipes import init, lint, list_targets, load, load_many, schema, show, target_names
from imgkit.build.options import BuildOptions, BuildResult
from imgkit.config.project import Project
from imgkit.recipe.model import Recipe
from imgkit.util.errors import BuildError, CheckError, EngineError, ImgkitError, ReleaseError, UsageError
from imgkit.util.progress import Progress

if TYPE_CHECKING:
    from imgkit.build.docker_run import RunOptions
    from imgkit.facts.size import Size
    from imgkit.facts.trial import Trial
    from imgkit.inspection.fit import Fit
    from imgkit.release.options import ReleaseOptions
    from imgkit.verify.report import Report, Result

__all__ = [
    "BuildError",
    "BuildOptions",
    "BuildResult",
    "CheckError",
    "EngineError",
    "Fit",
    "ImgkitError",
    "Progress",
    "Project",
    "Recipe",
    "ReleaseError",
    "ReleaseOptions",
    "Report",
    "Result",
    "RunOptions",
    "Size",
    "Trial",
    "UsageError",
    "attach",
    "bake",
    "blame",
    "build",
    "check_patches",
    "diff",
    "doctor",
    "fit",
    "html",
    "init",
    "inspect",
    "junit",
    "lint",
    "list_targets",
    "load",
    "load_many",
    "lock",
    "new_patch",
    "nightly",
    "nightly_html",
    "nightly_summary",
    "plan",
    "public_key",
    "refresh_patch",
    "release",
    "release_cells",
    "releases",
    "render",
    "run_command",
    "sbom",
    "schema",
    "shell",
    "show",
    "size",
    "size_html",
    "stored_reports",
    "target_names",
    "tools",
    "try_image",
    "verify",
    "write_dockerfiles",
]

_ON_DEMAND = {
    "Fit": "imgkit.inspection.fit",
    "ReleaseOptions": "imgkit.release.options",
    "Report": "imgkit.verify.report",
    "Result": "imgkit.verify.report",
    "RunOptions": "imgkit.build.docker_run",
    "Size": "imgkit.facts.size",
    "Trial": "imgkit.facts.trial",
}

if not TYPE_CHECKING:  # or a misspelt name would pass for one of these

    def __getattr__(name: str) -> type:
        """These classes bring in every kind of fact, which takes longer than a render does."""
        if name not in _ON_DEMAND:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(importlib.import_module(_ON_DEMAND[name]), name)

    def __dir__() -> list[str]:
        return [*globals(), *_ON_DEMAND]
