"""A program as the kernel started it, and what a Python's arguments tell it to run."""

from __future__ import annotations

import posixpath
import re
from typing import Mapping, NamedTuple, Sequence

PYTHON = re.compile(r"(python|pypy)[\d.]*[a-z]?")
_SHELL = re.compile(r"-?(ba|da|a|k|z)?sh")


class PythonCall(NamedTuple):
    """The interpreter's own options, and what it runs: `-m`, `-c`, `-`, or a script's path."""

    options: list[str]
    runs: str
    arguments: list[str]

    @classmethod
    def parse(cls, argv: Sequence[str]) -> PythonCall:
        options, rest = [], list(argv[1:])
        while rest and rest[0].startswith("-") and rest[0] != "-":
            word = rest.pop(0)
            found = re.fullmatch(r"-([^-cmWX]*)(?:([cmWX])(.*))?", word, re.DOTALL)
            if word == "--check-hash-based-pycs":
                options += [word, *rest[:1]]
                del rest[:1]
            if not found:
                continue
            options += [f"-{flag}" for flag in found[1] if flag in "EIOPSs"]
            value = found[3] or (rest.pop(0) if found[2] and rest else "")
            if found[2] in ("c", "m"):
                return cls(options, f"-{found[2]}", [value, *rest])
            options += ["-X", value] if found[2] == "X" else []
        return cls(options, rest[0] if rest else "-", rest[1:])


class Program(NamedTuple):
    """For a script, `argv` starts with its interpreter. `executable` is the name of the file behind any links.

    `ids` has its user and then its groups, the primary one first, if it has changed from the container's user.
    """

    argv: tuple[str, ...] = ("",)
    env: Mapping[str, str] = {}
    folder: str = "/"
    executable: str = ""
    ids: tuple[int, ...] = ()

    @property
    def is_python(self) -> bool:
        return bool(PYTHON.fullmatch(self.executable or posixpath.basename(self.argv[0])))

    @property
    def is_shell(self) -> bool:
        return bool(_SHELL.fullmatch(posixpath.basename(self.argv[0])))

    @property
    def is_prompt(self) -> bool:
        """A shell or a Python with nothing to run, which most bases have for their command."""
        return (self.is_shell or self.is_python) and set(self.argv[1:]) <= {"-l", "-i", "-u", "--login"}

    @property
    def name(self) -> str:
        """Of a Python, that of its script or its module."""
        call = PythonCall.parse(self.argv)
        if not self.is_python or call.runs in ("-", "-c"):
            return posixpath.basename(self.argv[0])
        return call.arguments[0] if call.runs == "-m" else posixpath.basename(call.runs)
