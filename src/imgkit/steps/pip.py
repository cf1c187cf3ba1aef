"""The `pip` step."""

from dataclasses import dataclass

from imgkit.config import values
from imgkit.config.shape import InvalidError, key
from imgkit.steps.action import Action, Entry, Output, Packages, few, requirement_names
from imgkit.steps.quoting import word, words

# An image's system Python is there to be installed into; the first says so to pips new enough to ask.
_VARIABLES = "PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore PIP_DISABLE_PIP_VERSION_CHECK=1"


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
        return f"pip {few(self.packages + self.requirements)}"

    @property
    def asserts(self) -> tuple[Entry, ...]:
        """A later step may upgrade a package; `hold` or a `package` check keeps one."""
        return ()

    @property
    def named_packages(self) -> Packages:
        alone = self.no_deps or "--no-deps" in self.options
        return Packages(installs=requirement_names(self.packages), replaces="named" if alone else "any")

    def render(self, out: Output) -> None:
        flags = {"--no-cache-dir": not out.mounts, "--no-deps": self.no_deps}
        flags["--no-build-isolation"] = self.no_build_isolation
        command = [out.python, "-m pip install", *(flag for flag, is_on in flags.items() if is_on)]
        command += [f"--index-url {word(self.index)}"] if self.index else []
        command += [f"--extra-index-url {word(index)}" for index in self.extra_index]
        command += [f"-r {word(file)}" for file in self.requirements]
        command += filter(None, [words(self.options + self.packages)])
        out.run(f"{_VARIABLES}\n  {' '.join(command)}", caches=["pip", "ccache"])
