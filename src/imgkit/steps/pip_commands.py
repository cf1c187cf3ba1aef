"""A command line of pip or `uv pip`, as far as locks and lint need to understand it."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from imgkit.guest.support import canonical

_IN_A_SCRIPT = re.compile(
    r"(?<!\S)#.*|\bpip[\d.]*[\"']?(?: +-\S+)* +(install|uninstall|wheel|download)\b"
    r"((?:'[^'\n]*'|\"[^\"\n]*\"|[^\n;&|])*)"
)
_INDEX = ("-i", "--index-url", "--default-index")
_EXTRA_INDEX = ("--extra-index-url", "--index")
_FILES = ("-r", "--requirement", "--requirements")
_CONSTRAINTS = ("-c", "--constraint", "--constraints")
_OTHERS = (
    "-t --target -f --find-links -w --wheel-dir -d --dest -p --python --prefix --root --src -C --config-settings "
    "--only-binary --no-binary --platform --python-version --implementation --abi --trusted-host --cache-dir "
    "--upgrade-strategy --progress-bar --root-user-action --timeout --default-timeout --retries --index-strategy "
    "--torch-backend --link-mode --cert --proxy --log --report --uploaded-prior-to --exclude-newer > >> 2>"
)
_TAKE_A_VALUE = {*_INDEX, *_EXTRA_INDEX, *_FILES, *_CONSTRAINTS, *_OTHERS.split()}


@dataclass(frozen=True)
class PipCommand:
    verb: str
    arguments: tuple[str, ...]

    @property
    def operands(self) -> list[str]:
        pairs = zip(("", *self.arguments), self.arguments, strict=False)
        return [each for before, each in pairs if before not in _TAKE_A_VALUE and not re.match(r"-|\d?>", each)]

    @property
    def names(self) -> frozenset[str]:
        return requirement_names(self.operands)

    @property
    def from_an_index(self) -> list[str]:
        """The operands that are no path, file or URL. One that is a variable may be anything."""
        return [each for each in self.operands if not re.search(r"^\.|/|\.(whl|zip|tar\.\w+)$", each)]

    @property
    def loose(self) -> list[str]:
        """What it asks an index for at no one version. A requirements file may."""
        ranges = [each for each in self.from_an_index if not re.search(r"==[^*]*$|^\$", each)]
        return ranges + self.files if self.resolves else []

    @property
    def files(self) -> list[str]:
        return self._values(_FILES)

    @property
    def constraints(self) -> list[str]:
        return self._values(_CONSTRAINTS)

    @property
    def index(self) -> str | None:
        return next(iter(self._values(_INDEX)), None)

    @property
    def extra_indexes(self) -> list[str]:
        return self._values(_EXTRA_INDEX)

    @property
    def is_alone(self) -> bool:
        return "--no-deps" in self.arguments

    @property
    def resolves(self) -> bool:
        """Whether an index has a say in which versions it gets."""
        offline = "--no-index" in self.arguments and not any("://" in each for each in self.arguments)
        if self.verb == "uninstall" or offline:
            return False
        return not self.is_alone or bool(self.from_an_index or self.files)

    def _values(self, flags: tuple[str, ...]) -> list[str]:
        found = []
        for before, each in zip(("", *self.arguments), self.arguments, strict=False):
            flag, equals, value = each.partition("=")
            found += [each] if before in flags else [value] if equals and flag in flags else []
        return found


def requirement_names(requirements: Iterable[str]) -> frozenset[str]:
    """The packages of pip's operands. A folder or a URL names none, and a wheel's file does."""
    names = set()
    for text in requirements:
        text = text.strip("'\"")
        wheel = re.search(r"(?:^|/)(\w+)-[^/]*\.whl$", text)
        if found := re.match(r"([A-Za-z0-9][\w.-]*)(?:$|[\s\[<>=!~;@])", wheel[1] if wheel else text):
            names.add(canonical(found[1]))
    return frozenset(names)


def in_script(script: str) -> tuple[PipCommand, ...]:
    found = _IN_A_SCRIPT.findall(script.replace("\\\n", " "))
    return tuple(PipCommand(verb, _words(arguments)) for verb, arguments in found if verb)


def _words(text: str) -> tuple[str, ...]:
    text = re.sub(r"\s#.*", "", text)
    try:
        return tuple(shlex.split(text))
    except ValueError:  # the command is itself inside quotes
        return tuple(word.strip("'\"") for word in text.split())
