"""The `run` step."""

import functools
import re
from dataclasses import dataclass

from imgkit.config.decoding import InvalidError, Text, key
from imgkit.steps import shell
from imgkit.steps.action import Action, Entry, Output, Packages
from imgkit.steps.pip_commands import PipCommand, in_script
from imgkit.util.files import GUEST

_SCRIPT = "/tmp/imgkit-step"
_TRACER = f"{_SCRIPT}-trace"
_CONSTRAINTS = ("PIP_CONSTRAINT", "UV_CONSTRAINT")


@dataclass(frozen=True, kw_only=True)
class Run(Action):
    """Run a script with bash, or sh where there is none. Its first failing command fails the build."""

    kind = "run"
    shorthand = "script"
    downloads = True
    takes_constraints = True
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

    @property
    def asserts(self) -> tuple[Entry, ...]:
        """Only the recipe's checks can say what a script was to achieve."""
        return ()

    @property
    def named_packages(self) -> Packages:
        installs = [each for each in self.pip_commands if each.verb == "install" and each.arguments]
        if not installs:
            return Packages()
        names = frozenset(name for each in installs for name in each.names)
        return Packages(installs=names, replaces="named" if all(each.is_alone for each in installs) else "any")

    @property
    def pip_commands(self) -> tuple[PipCommand, ...]:
        return in_script(self.script)

    @property
    def users_script(self) -> str:
        return self.script

    def render(self, out: Output) -> None:
        in_a_shell = f"if command -v bash > /dev/null; then bash -eo pipefail {_SCRIPT}; else sh -e {_SCRIPT}; fi"
        script = self.script.removesuffix("\n")
        # A script's own ERR trap would fire in more places under the tracer's `set -E`.
        traced = out.traces and "\n" in script and not self.has_interpreter and not re.search(r"trap\b.*\bERR", script)
        out.run(
            shell.write(_TRACER, _tracer()) if traced else "",
            # On the first line, so that every line keeps its number.
            shell.write(_SCRIPT, f". {_TRACER}; {script}\n" if traced else f"{script}\n"),
            # A base may have constraints of its own, as NVIDIA's do.
            *(f'export {name}="${{{name}:+${name} }}{out.constraints}"' for name in _CONSTRAINTS if out.constraints),
            "" if out.mounts else "export PIP_NO_CACHE_DIR=1",
            f"chmod +x {_SCRIPT} && {_SCRIPT}" if self.has_interpreter else in_a_shell,
            f"rm -f {_SCRIPT}" + (f" {_TRACER}" if traced else ""),
            caches=["pip", "ccache"],
        )


@functools.cache
def _tracer() -> str:
    """Without its comments, so that a change to them reruns nobody's step."""
    return re.sub(r"(?m)^ *#.*\n", "", (GUEST / "trace.sh").read_text(encoding="utf-8"))
