"""The step kinds. Each is one class here and the template of the same name in templates/steps/."""

import hashlib
import json
import posixpath
import re
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from imgkit.base.errors import Place
from imgkit.config import values
from imgkit.config.embedded import RecipeFile, RecipeTree
from imgkit.config.shape import InvalidError, Pattern, Text, key, one_of
from imgkit.config.values import Location
from imgkit.guest import diff
from imgkit.guest.support import Json, StepError, digest

CopyPath = Annotated[values.AbsolutePath, Pattern(r"[^\\$\"'*?\[]+", "a path free of \\ $ quotes and wildcards")]
SCRIPT_ADVICE = "Save it as UTF-8 without a byte order mark, with LF line endings."


class Action:
    """What a step does."""

    kind: ClassVar[str]
    downloads: ClassVar[bool] = False
    recorded: ClassVar[bool] = False

    @property
    def title(self) -> str:
        raise NotImplementedError

    @property
    def tools(self) -> tuple[str, ...]:
        """The modules of `imgkit.guest` that its template runs."""
        return ()


def _fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _few(words: tuple[str, ...]) -> str:
    return " ".join(words[:4]) + (f" and {len(words) - 4} more" if len(words) > 4 else "")


@dataclass(frozen=True, kw_only=True)
class Apt(Action):
    """Install Debian or Ubuntu packages, without their recommendations."""

    kind = "apt"
    shorthand = "packages"
    downloads = True
    packages: tuple[values.Operand, ...] = key("The packages, each optionally with =version.")

    def __post_init__(self) -> None:
        if not self.packages:
            raise InvalidError("'apt' names no package")

    @property
    def title(self) -> str:
        return f"apt {_few(self.packages)}"


@dataclass(frozen=True, kw_only=True)
class Pip(Action):
    """Install Python packages with the image's pip."""

    kind = "pip"
    shorthand = "packages"
    downloads = True
    packages: tuple[values.Operand, ...] = key("Requirements, or paths in the image.", ())
    requirements: tuple[values.AbsolutePath, ...] = key("Requirements files in the image.", ())
    index: str | None = key("The index to use in place of pip's own.", None)
    extra_index: tuple[str, ...] = key("More indexes.", ())
    no_deps: bool = key("Install no dependencies.", False)
    no_build_isolation: bool = key("Build with the packages that are installed.", False)
    options: tuple[str, ...] = key("More arguments for pip install, one an item.", ())

    def __post_init__(self) -> None:
        if not self.packages and not self.requirements:
            raise InvalidError("'pip' needs packages or requirements")

    @property
    def title(self) -> str:
        return f"pip {_few(self.packages + self.requirements)}"


@dataclass(frozen=True, kw_only=True)
class Source(Action):
    """Fetch a source tree from git, a URL or pip's index."""

    kind = "source"
    downloads = True
    recorded = True
    into: values.AbsolutePath = key("The folder that receives the tree.")
    git: values.Operand | None = key("A git repository.", None)
    commit: values.Commit | None = key("The commit to check out.", None)
    ref: values.Operand | None = key("A branch or tag to track; `imgkit lock` pins it.", None)
    submodules: bool = key("Check out the submodules too, recursively.", False)
    url: str | None = key("An archive or a single file.", None)
    pypi: Annotated[str, Pattern(r"[\w.-]+==[\w.!+-]+", "NAME==VERSION")] | None = key(
        "NAME==VERSION on pip's index; sha256 picks the sdist or wheel.", None
    )
    sha256: values.Sha256 | None = key("The download's hash.", None)

    def __post_init__(self) -> None:
        if one_of("a source", git=self.git, url=self.url, pypi=self.pypi) == "git":
            if not (self.commit or self.ref):
                raise InvalidError("a git source needs 'commit', or a 'ref' to track")
            if self.sha256:
                raise InvalidError("a git source is pinned by 'commit', not 'sha256'", at="sha256")
        elif not self.sha256:
            raise InvalidError("a download needs 'sha256'", advice="Take it from the publisher or sha256sum.")
        elif self.commit or self.ref or self.submodules:
            raise InvalidError("'commit', 'ref' and 'submodules' go with 'git'")

    @property
    def title(self) -> str:
        return f"source {self.git or self.url or self.pypi}"

    @property
    def tools(self) -> tuple[str, ...]:
        return () if self.git else ("fetch",)


@dataclass(frozen=True, kw_only=True)
class File(Action):
    """Put a file or folder of the recipe into the image."""

    kind = "file"
    recorded = True
    source: RecipeTree = key("A file or folder of the recipe.", name="from")
    to: values.AbsolutePath = key("Its path in the image. A file keeps its name if this ends in /.")
    mode: values.Mode | None = key("By default 0755 for a file that starts with #!, else 0644.", None)
    installed_as: Location | None = key("Where a single file ends up in the image, if a build moves it.", None)
    temporary: bool = key("A later step may change or remove it; verification leaves it alone.", False)

    def __post_init__(self) -> None:
        if self.installed_as and self.source.is_folder:
            raise InvalidError("'installed_as' goes with a single file", at="installed_as")
        for _, file, mode in self.placed():
            if int(mode, 8) & 0o111 and (fault := file.start_fault()):
                raise InvalidError(fault, at="from", advice=SCRIPT_ADVICE)

    def placed(self) -> list[tuple[str, RecipeFile, str]]:
        """Each file with its path in the image and its mode."""
        placed = []
        for file in self.source.files:
            path = self.to
            if self.source.is_folder:
                path = posixpath.join(path, file.name)
            elif path.endswith("/"):
                path += posixpath.basename(file.name)
            program = file.data.removeprefix(b"\xef\xbb\xbf").startswith(b"#!")
            placed.append((posixpath.normpath(path), file, self.mode or ("0755" if program else "0644")))
        return placed

    @property
    def title(self) -> str:
        return f"file {self.to}"


@dataclass(frozen=True, kw_only=True)
class Patch(Action):
    """Change files with a unified diff or an anchored edit, or stop the build."""

    kind = "patch"
    recorded = True
    name: Annotated[str, Pattern(r"\w[\w.-]*", "a name of letters, digits and . _ -")] = key(
        "Names the patch in the manifest and in reports."
    )
    why: Text = key("One sentence, with the upstream link.", "")
    root: values.AbsolutePath | None = key("The folder that paths start from.", None)
    package: values.Module | None = key("The Python package that paths start from.", None)
    diff: RecipeFile | None = key("A unified diff among the recipe's files.", None)
    strip: int | None = key("Leading folders to drop from the diff's paths.", None)
    file: values.InnerPath | None = key("The file to edit.", None)
    within: values.Module | None = key("A Python function, class or Class.method to search in.", None)
    find: Text | None = key("The anchor.", None)
    count: int = key("How often the anchor occurs.", 1)
    replace: Text | None = key("Text that takes the anchor's place.", None)
    insert_before: Text | None = key("Whole lines to add above the anchor.", None)
    insert_after: Text | None = key("Whole lines to add below the anchor.", None)
    when: values.Condition | None = key("Apply only to these versions, like 'vllm >=0.21,<0.22'.", None)
    switch: values.EnvName | None = key("A build argument that turns the patch off when it is 0.", None)
    installed_as: dict[values.InnerPath, Location] = key("Where each patched file ends up in the image.", {})
    temporary: bool = key("A later step may remove the files; only the outcome is kept.", False)

    def __post_init__(self) -> None:
        one_of("a patch", root=self.root, package=self.package)
        edits = {"replace": self.replace, "insert_before": self.insert_before, "insert_after": self.insert_after}
        if one_of("a patch", diff=self.diff, find=self.find) == "diff":
            self._check_diff([name for name, text in {**edits, "within": self.within}.items() if text is not None])
            return
        edit = one_of("an anchored edit", **edits)
        if not self.file:
            raise InvalidError("an anchored edit needs 'file'")
        if not (self.find or "").strip() or not self.count:
            raise InvalidError("'find' is empty, or 'count' is 0", at="find")
        if self.find == self.replace or (edit != "replace" and not (edits[edit] or "").strip()):
            raise InvalidError(f"'{edit}' would change nothing", at=edit)
        if self.within and not self.file.endswith((".py", ".pyi")):
            raise InvalidError("'within' works in Python files only", at="within")

    def _check_diff(self, misplaced: list[str]) -> None:
        assert self.diff
        if misplaced:
            raise InvalidError(f"'{misplaced[0]}' goes with 'find', not 'diff'", at=misplaced[0])
        try:
            diff.parse(self.diff.data, self.strip, self.file)
        except StepError as error:
            raise InvalidError(f"{self.diff.name}: {error}", at="diff") from None

    def spec(self) -> dict[str, Any]:
        """What `imgkit.guest.patch` reads. The diff travels beside it, and long text as a list of lines."""
        spec: dict[str, Any] = {"name": self.name, "fingerprint": self.fingerprint}
        for name, value in vars(self).items():
            if name not in ("why", "diff") and value is not None and value is not False and value != {}:
                spec[name] = value.splitlines(True) if isinstance(value, str) and "\n" in value else value
        return spec

    @property
    def fingerprint(self) -> str:
        """Identifies the change itself, so that an image with an older patch of this name is told apart."""
        edit = (self.file, self.within, self.find, self.count, self.replace, self.insert_before, self.insert_after)
        where = (self.root, self.package, self.strip, self.installed_as, self.temporary)
        return _fingerprint(*edit, *where, self.when, self.diff.data.hex() if self.diff else None)

    @property
    def title(self) -> str:
        return f"patch {self.name}"

    @property
    def tools(self) -> tuple[str, ...]:
        return ("patch", "diff" if self.diff else "edit")


@dataclass(frozen=True, kw_only=True)
class DistInfo(Action):
    """Make a source tree an installed package, as pip would have."""

    kind = "dist_info"
    recorded = True
    name: values.Distribution = key("The package's name.")
    version: values.Version = key("Its PEP 440 version.")
    path: values.AbsolutePath = key("The folder to put on Python's path.")
    version_file: values.InnerPath | None = key("A module under path to write the version into.", None)
    entry_points: dict[str, dict[str, str]] = key("Group, name and target, beside pyproject.toml's.", {})

    @property
    def fingerprint(self) -> str:
        return _fingerprint(self.version, self.path, self.version_file, self.entry_points)

    @property
    def title(self) -> str:
        return f"dist_info {self.name} {self.version}"

    @property
    def tools(self) -> tuple[str, ...]:
        return ("dist_info",)


@dataclass(frozen=True, kw_only=True)
class Shim(Action):
    """Add a module inside the real package, unless it is there."""

    kind = "shim"
    recorded = True
    module: values.Module = key("The dotted name to provide.")
    source: RecipeFile = key("The module's file among the recipe's.", name="from")
    load_when: values.EnvName | None = key("Import it at Python's start when this variable is 1.", None)

    @property
    def name(self) -> str:
        return self.module

    @property
    def fingerprint(self) -> str:
        return _fingerprint(self.source.data.hex(), self.load_when)

    @property
    def title(self) -> str:
        return f"shim {self.module}"

    @property
    def tools(self) -> tuple[str, ...]:
        return ("shim",)


@dataclass(frozen=True, kw_only=True)
class Run(Action):
    """Run a script with bash, or sh where there is none. Its first failing command fails the build."""

    kind = "run"
    shorthand = "script"
    downloads = True
    script: Text = key("The script.")

    def __post_init__(self) -> None:
        if not self.script.strip():
            raise InvalidError("'run' is empty")

    @property
    def has_interpreter(self) -> bool:
        """Its #! line names something other than a shell. A shell script is always run with -e."""
        return self.script.startswith("#!") and not re.match(r"#!\s*\S*/(env\s+)?(ba)?sh\b", self.script)

    @property
    def title(self) -> str:
        lines = [line for line in self.script.splitlines() if line.strip()]
        line = " ".join(next((line for line in lines if not line.lstrip().startswith("#")), lines[0]).split())
        line = "".join(char for char in line if char.isprintable())
        return f"run {line[:57]}..." if len(line) > 60 else f"run {line}"


@dataclass(frozen=True, kw_only=True)
class Copy(Action):
    """Copy a file, or a folder's contents, from an earlier stage."""

    kind = "copy"
    stage: values.Slug = key("The stage to copy from.")
    source: CopyPath = key("The path in that stage.", name="from")
    to: CopyPath = key("The path here.")

    @property
    def title(self) -> str:
        return f"copy {self.source} from {self.stage}"


@dataclass(frozen=True)
class Env(Action):
    """Set variables for the steps below and for the image."""

    kind = "env"
    bare = True
    variables: dict[values.EnvName, values.EnvValue] = key("Names and values.")

    def __post_init__(self) -> None:
        if not self.variables:
            raise InvalidError("'env' sets nothing")

    @property
    def title(self) -> str:
        return f"env {_few(tuple(self.variables))}"


def file_entry(to: str, files: list[tuple[str, bytes]], **extra: object) -> Json:
    """The manifest entry of embedded files, which is known before the build."""
    extra = {name: value for name, value in extra.items() if value}
    listed = [{"path": path, "sha256": digest(data), **extra} for path, data in files]
    fingerprint = (digest(json.dumps(listed).encode()) or "")[:16]
    name = files[0][0] if len(files) == 1 else posixpath.normpath(to)
    return {"kind": "file", "name": name, "outcome": "written", "fingerprint": fingerprint, "files": listed}


def entry_of(action: File) -> Json:
    files = [(path, file.data) for path, file, _ in action.placed()]
    return file_entry(action.to, files, temporary=action.temporary, installed_as=action.installed_as)


KINDS: dict[str, type[Action]] = {
    cls.kind: cls for cls in (Apt, Pip, Source, File, Patch, DistInfo, Shim, Run, Copy, Env)
}


@dataclass(frozen=True, kw_only=True)
class Step:
    action: Action
    place: Place
    name: str = key("A title for progress lines, and a handle for `drop`.", "")
    why: Text = key("A comment for the Dockerfile.", "")
    arch: values.Arch | None = key("Run on this CPU architecture only.", None)
    secrets: tuple[values.Slug, ...] = key("The recipe's secrets that this step may read.", ())

    def __post_init__(self) -> None:
        if self.arch and isinstance(self.action, Copy | Env):
            raise InvalidError(f"a Dockerfile cannot make '{self.action.kind}' depend on the CPU", at="arch")
        if self.secrets and not self.action.downloads:
            raise InvalidError(f"a '{self.action.kind}' step has no use for secrets", at="secrets")

    @property
    def title(self) -> str:
        return self.name or self.action.title

    @property
    def reason(self) -> str:
        return self.why or (self.action.why if isinstance(self.action, Patch) else "")
