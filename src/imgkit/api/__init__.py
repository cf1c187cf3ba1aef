"""What the commands do, as functions. The names in `__all__` are the public Python interface.

Nothing here prints or exits. An expected failure raises an ImgkitError, whose `exit_code` is the command's.
"""

from imgkit.api.building import (
    bake,
    build,
    doctor,
    render,
    run_command,
    shell,
    tools,
    verify,
    write_dockerfiles,
)
from imgkit.api.documents import html, junit, nightly_html, nightly_summary, sbom, size_html
from imgkit.api.fitting import fit
from imgkit.api.images import blame, diff, inspect, size
from imgkit.api.patches import check_patches, new_patch, refresh_patch
from imgkit.api.recipes import init, lint, list_targets, load, load_many, schema, show, target_names
from imgkit.api.releasing import (
    attach,
    lock,
    nightly,
    plan,
    public_key,
    release,
    release_cells,
    releases,
    stored_reports,
)
from imgkit.base.errors import BuildError, CheckError, EngineError, ImgkitError, ReleaseError, UsageError
from imgkit.base.progress import Progress
from imgkit.build.options import BuildOptions, BuildResult
from imgkit.build.running import RunOptions
from imgkit.config.project import Project
from imgkit.facts.size import Size
from imgkit.recipe.model import Recipe
from imgkit.release.options import ReleaseOptions
from imgkit.verify.report import Report, Result

__all__ = [
    "BuildError",
    "BuildOptions",
    "BuildResult",
    "CheckError",
    "EngineError",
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
    "verify",
    "write_dockerfiles",
]
