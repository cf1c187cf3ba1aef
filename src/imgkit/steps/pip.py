"""The `pip` step."""

from dataclasses import dataclass
from typing import Literal

from imgkit.config import values
from imgkit.config.build_context import LocalPath
from imgkit.config.decoding import InvalidError, key
from imgkit.steps.action import Action, Entry, Output, Packages, few
from imgkit.steps.pip_commands import PipCommand, requirement_names
from imgkit.steps.quoting import word, words

# An image's system Python is there to be installed into; the first says so to pips new enough to ask.
_VARIABLES = "PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore PIP_DISABLE_PIP_VERSION_CHECK=1"
# Holds a uv that was fetched for the step, and the lock files that uv leaves behind.
_BORROWED_UV = "/tmp/imgkit-uv"


@dataclass(frozen=True, kw_only=True)
class Pip(Action):
    """Install Python packages with the image's pip, or with uv."""

    kind = "pip"
    shorthand = "packages"
    downloads = True
    takes_constraints = True
    packages: tuple[values.Operand, ...] = key("Requirements, or paths in the image.", ())
    requirements: tuple[values.AbsolutePath, ...] = key("Requirements files in the image.", ())
    local: tuple[LocalPath, ...] = key("Wheels, archives or source folders of the project; * and ? match.", ())
    index: str | None = key("The index to use in place of pip's own.", None)
    extra_index: tuple[str, ...] = key("More indexes.", ())
    no_deps: bool = key("Install no dependencies.", False)
    no_build_isolation: bool = key("Build with the packages that are installed.", False)
    options: tuple[str, ...] = key("More arguments for pip install, one an item.", ())
    installer: Literal["pip", "uv"] = key("With uv, the image's own, or else one that pip fetches for the step.", "pip")

    def __post_init__(self) -> None:
        if not self.packages and not self.requirements and not self.local:
            raise InvalidError("'pip' needs packages, requirements or local")

    @property
    def title(self) -> str:
        return f"pip {few(self.packages + self.requirements + tuple(each.path for each in self.local))}"

    @property
    def asserts(self) -> tuple[Entry, ...]:
        """A later step may upgrade a package; `hold` or a `package` check keeps one."""
        return ()

    @property
    def named_packages(self) -> Packages:
        alone = self.no_deps or "--no-deps" in self.options
        wheels = [each.path for each in self.local if each.path.endswith(".whl")]
        return Packages(installs=requirement_names([*self.packages, *wheels]), replaces="named" if alone else "any")

    @property
    def local_paths(self) -> tuple[LocalPath, ...]:
        return self.local

    @property
    def pip_commands(self) -> tuple[PipCommand, ...]:
        arguments = [f"--index-url={self.index}"] if self.index else []
        arguments += [f"--extra-index-url={each}" for each in self.extra_index]
        arguments += [f"--requirement={file}" for file in self.requirements] + ["--no-deps"] * self.no_deps
        local = [f"./{each.path}" for each in self.local]
        return (PipCommand("install", (*arguments, *self.options, *self.packages, *local)),)

    @property
    def tools(self) -> tuple[str, ...]:
        return ("uv",) if self.installer == "uv" else ()

    def render(self, out: Output) -> None:
        pip = f"{_VARIABLES}\n  {out.python} -m pip install"
        if self.installer == "pip":
            out.run(f"{pip} {self._arguments(out, '--index-url', '--extra-index-url')}", caches=["pip", "ccache"])
            return
        borrow = f"{pip} -q {'' if out.mounts else '--no-cache-dir '}--target {_BORROWED_UV} uv"
        # By its path, uv takes the interpreter as it is, whether or not it is that of a virtual environment.
        uv = f'PATH="$PATH:{_BORROWED_UV}/bin" uv pip install --python "$(command -v {out.python})"'
        out.run(
            f"{{ command -v uv > /dev/null || {borrow}; }}",
            f'settings=$({out.tool("uv")}) && eval "$settings"',
            f"mkdir -p {_BORROWED_UV} && export TMPDIR={_BORROWED_UV}",
            'export UV_COMPILE_BYTECODE="${UV_COMPILE_BYTECODE:-1}"',
            f'{uv} --break-system-packages "$@"\n  {self._arguments(out, "--default-index", "--index")}',
            f"rm -rf {_BORROWED_UV}",
            caches=["pip", "uv", "ccache"],
        )

    def _arguments(self, out: Output, index: str, extra_index: str) -> str:
        """Both installers take these. Under the flags given, an index replaces the site's and an extra one is added."""
        flags = {"--no-cache-dir": not out.mounts, "--no-deps": self.no_deps}
        flags["--no-build-isolation"] = self.no_build_isolation
        arguments = [flag for flag, is_on in flags.items() if is_on]
        arguments += [f"{index} {word(self.index)}"] if self.index else []
        arguments += [f"{extra_index} {word(each)}" for each in self.extra_index]
        # Unlike PIP_CONSTRAINT, the flag leaves alone what pip installs only to compile a package.
        arguments += [f"-c {out.constraints}"] if out.constraints else []
        arguments += [f"-r {word(file)}" for file in self.requirements]
        arguments += filter(None, [words(self.options + self.packages)])
        return " ".join([*arguments, *map(out.lend, self.local)])
