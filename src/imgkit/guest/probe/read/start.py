"""The programs and files that an image's command needs in order to start, as its user finds them."""

from __future__ import annotations

import contextlib
import posixpath
import re
from typing import Iterator, NamedTuple, Sequence

from .. import elf, environment, launchers, linking, loader, mounted_code, servers, wrappers
from ..accounts import EXECUTE, READ, RIGHTS, Account, account
from ..environment import Environment
from ..files import NOT_THE_IMAGE, Status
from ..interpreter import Interpreter
from ..module_source import ALWAYS, CALLED
from ..programs import PYTHON, PythonCall
from ..view import View, search_path
from ..wrappers import CWD, Launch
from . import application
from .application import Application, Entry

_SETS_PATHS = re.compile(r"(?m)LD_LIBRARY_PATH|ldconfig|(^|[;&]|then|do)\s*(source|\.|eval) ")
_SETS_USER = re.compile(r"\b(HOME|USER|LOGNAME|XDG_CACHE_HOME)=|/etc/passwd|nss_wrapper|useradd|fixuid")
_MENDS_LINE_ENDS = re.compile(r"dos2unix|fromdos|\\r|\\015")
_SCRIPT_BYTES = 64 << 10
_DEEPEST = 8
_LOADER = re.compile(rb"(/[\w/.+-]*/ld-[\w.-]+)\0")
_PORT_VARIABLE = re.compile(r"\0(?:--port[\0=]|(?:--bind[\0=]|-b\0)[\w.]*:)(\$[{\w][^\0]*)")
_ACTIVATION = frozenset(("PATH", "LD_", "PYTHON"))


class Gate(NamedTuple):
    """Whoever starts a program must be allowed to `verb` this path, and not everyone is."""

    verb: str
    path: str
    status: Status


class Denied(NamedTuple):
    """The user `uid` may not `verb` this path."""

    verb: str
    path: str
    status: Status
    uid: int


class Switch(NamedTuple):
    """The user `uid` asks to become `name`."""

    uid: int
    name: str
    is_known: bool


class Program(NamedTuple):
    """`how` is kernel, shell (which runs a file with no #! too) or read, for a file given to an interpreter.

    `line` is the first line of a file that is not ELF, and `interpreters` are those that it names. `lacks` has
    libraries and symbol versions. With `doubt`, a script may never reach it, or may make it first. `switch` is
    for the like of gosu. `literal` is a variable that it gets for its port, with no shell to expand it. `machine` is
    the number by which an ELF file names its CPU. A file that `may_be_mounted` is in an empty folder for code.
    A script runs one that `is_for_input` only if it has some.
    """

    name: str
    how: str
    doubt: bool
    path: str = ""
    status: Status | None = None
    denied: Denied | None = None
    absent_loader: str | None = None
    lacks: tuple[str, ...] = ()
    line: str | None = None
    interpreters: tuple[Program, ...] = ()
    switch: Switch | None = None
    literal: str = ""
    gates: tuple[Gate, ...] = ()
    machine: int = 0
    may_be_mounted: bool = False
    is_for_input: bool = False


class ShellText(NamedTuple):
    """A script that only its shell can parse. It is sound if any of the commands succeeds, none of which runs it.

    `fault` is for the host to fill in.
    """

    subject: str
    doubt: bool
    commands: tuple[tuple[str, ...], ...]
    fault: str = ""


class PythonCode(NamedTuple):
    """What a Python is told to run, and what that needs. It starts in `folder`, with `path` before its own."""

    entry: Entry
    doubt: bool
    application: Application
    folder: str = "/"
    path: tuple[str, ...] = ()

    @property
    def is_installed(self) -> bool:
        """A console script, which only imports its package."""
        return self.entry.kind == "script" and "/bin/" in self.entry.subject and not self.entry.subject.endswith(".py")


class Start(NamedTuple):
    """`programs` are in the order in which they start, and there are none for an image with no command.

    With `sets_paths`, something on the way may change where the loader looks. With `sets_user`, it may give the user
    a home or a name. `refusal` is why an engine would make no container of the image: a subject, and its fault.
    """

    programs: tuple[Program, ...] = ()
    scripts: tuple[ShellText, ...] = ()
    code: tuple[PythonCode, ...] = ()
    user: Account = Account()
    sets_paths: bool = False
    sets_user: bool = False
    environment: Environment = Environment()
    refusal: tuple[str, str] | None = None


def gather(
    view: View,
    argv: Sequence[str],
    workdir: str,
    user: str = "",
    supplied: Sequence[str] = (),
    deep: bool = True,
    volumes: Sequence[str] = (),
) -> Start:
    """`supplied` has patterns of the libraries and the paths that the host brings.

    With `deep`, Python's imports are followed through installed packages too. Of `volumes`, the empty are mounted.
    """
    supplied = [*supplied, *(each.rstrip("/") for each in volumes if not view.files.names(each))]
    following = _Following(view, account(view.files, user) if user else Account(), workdir, supplied, deep)
    if argv:
        following.follow(Launch(tuple(argv), view.env, workdir), _DEEPEST)
    return Start(
        tuple(following.programs),
        tuple(following.scripts),
        tuple(following.code),
        following.user,
        following.sets_paths,
        following.sets_user,
        following.environment,
        next(_refusals(view, user, workdir), None),
    )


def _refusals(view: View, user: str, workdir: str) -> Iterator[tuple[str, str]]:
    for name, listing in zip(user.split(":", 1), ("/etc/passwd", "/etc/group")):
        if name and not name.isdigit() and not re.search(rf"(?m)^\s*{re.escape(name)}:", view.files.text(listing)):
            yield f"USER {user}", f"names {name}, which is not in {listing}"
    for path in (*_above(workdir), workdir):
        if view.files.is_file(path):
            yield f"WORKDIR {workdir}", f"cannot be entered, since {path} is a file"


class _Following:
    def __init__(self, view: View, user: Account, workdir: str, supplied: Sequence[str], deep: bool) -> None:
        self._view, self._files, self._workdir, self._supplied = view, view.files, workdir, supplied
        self.user, self.sets_paths, self.sets_user, self.mends_line_ends = user, False, False, False
        self.programs: list[Program] = []
        self.scripts: list[ShellText] = []
        self.code: list[PythonCode] = []
        self.environment, self._deep = Environment(), deep

    def follow(self, launch: Launch, depth: int) -> None:
        launch = self._activated(launch)
        name, *arguments = launch.argv
        self.sets_paths |= launch.env.get("LD_LIBRARY_PATH") != self._view.env.get("LD_LIBRARY_PATH")
        self.sets_user |= any(launch.env.get(each) != self._view.env.get(each) for each in ("HOME", "USER"))
        if name == wrappers.READS_IN:
            self._operand(arguments[0], launch)
            return
        program = self._program(name, launch, "kernel" if launch.by_kernel else "shell") if depth else None
        if not program or (not program.status and "PATH" in launch.unknown):
            self._guess_environment(launch)
        if not program:
            return
        # A script may make a file that is absent, but seldom mends one.
        is_spoilt = (program.line or "").startswith("#!") and (program.line or "").endswith("\r")
        self.programs.append(program._replace(doubt=False) if is_spoilt and not self.mends_line_ends else program)
        if not program.status or program.status.type != "file":
            return
        if not self.environment.python:
            self.environment = Environment.of("", launch.cwd, launch.env, self._view.env)
        base = posixpath.basename(name)
        runs = posixpath.basename(program.interpreters[-1].name) if program.interpreters else base
        wrapped = wrappers.unwrapped(launch) or launchers.in_environment(launch)
        if not (wrapped or re.fullmatch(r"\w{0,2}sh", runs)) and (
            literal := _PORT_VARIABLE.search("\0".join(launch.argv))
        ):
            self.programs[-1] = program._replace(literal=literal[1])
        if wrapped:
            if base in wrappers.AS_ANOTHER and not program.status.mode & 0o4000:
                self.programs[-1] = program._replace(switch=self._switch(launch, wrapped.user))
            self.follow(wrapped, depth - 1)
        elif base in wrappers.SHELLS:
            self._shell(program, arguments, launch, depth)
        elif base == "uwsgi" and (served := self._served(base, arguments, launch)):
            self._uwsgi(program, served, launch)
        elif PYTHON.fullmatch(base):
            self._python(program, arguments, launch)
        elif runs in wrappers.SHELLS:
            letters = "".join(re.findall(r" -(\w+)", program.line or "")).replace("S", "")
            self._script(program.interpreters[-1], program, arguments, launch, letters, depth)
        elif PYTHON.fullmatch(runs) and "=" not in (program.line or ""):  # env -S may set its path
            self._python_script(program.interpreters[-1], program, arguments, launch)

    def _activated(self, launch: Launch) -> Launch:
        """An environment that is not found may have changed anything, and so may its own scripts for activation."""
        if not launch.activated:
            return launch
        prefix = environment.prefix_of(self._view, launch.activated, launch.env, launch.cwd)
        if not prefix:
            return launch._replace(activated="", unknown=launch.unknown | _ACTIVATION)
        hooks = " ".join(map(self._text, self._files.glob("etc/conda/activate.d/*.sh", prefix)))
        unknown = launch.unknown | {each for each in _ACTIVATION if re.search(rf"\b{each}\w*=", hooks)}
        path = ":".join([f"{prefix}/bin", *search_path(launch.env)])
        return launch._replace(activated="", env={**launch.env, "PATH": path}, unknown=unknown)

    def _guess_environment(self, launch: Launch) -> None:
        """Where a script changes the PATH in a way that is not known, and only one environment has the program."""
        if "/" not in launch.argv[0] and not self.environment.python:
            found = [each for each in self._folders_with(launch.argv[0]) if re.search(r"(?<!/usr)/bin$", each)]
            if len(found := [each for each in found if "/pkgs/" not in each]) == 1:
                self.environment = Environment("", {"PATH": ":".join([*found, *search_path(launch.env)])})

    def _user(self, launch: Launch) -> Account:
        return account(self._files, launch.user) if launch.user and not self.user.uid else self.user

    def _switch(self, launch: Launch, user: str) -> Switch:
        name = user.partition(":")[0]
        listed = re.search(rf"(?m)^{re.escape(name)}:", self._files.text("/etc/passwd"))
        return Switch(self._user(launch).uid, name, name.isdigit() or not name or bool(listed))

    def _shell(self, shell: Program, arguments: list[str], launch: Launch, depth: int) -> None:
        letters, operands = wrappers.shell_operands(arguments)
        if not operands or "s" in letters:
            return
        if "c" in letters:
            self._read(
                shell, f"{shell.name} -c", operands[0], ("-c", operands[0]), operands[2:], launch, letters, depth
            )
        elif script := self._operand(operands[0], launch, also_on_path=True):
            if script.status and script.status.type == "file":
                self.programs[-1] = script._replace(line=self._text(script.path).partition("\n")[0][:200])
            self._script(shell, script, operands[1:], launch, letters, depth)

    def _script(
        self, shell: Program, script: Program, arguments: list[str], launch: Launch, letters: str, depth: int
    ) -> None:
        if shell.status and script.status and script.status.type == "file":
            self._read(shell, script.name, self._text(script.path), (script.path,), arguments, launch, letters, depth)

    def _read(
        self,
        shell: Program,
        name: str,
        text: str,
        whole: tuple[str, ...],
        arguments: list[str],
        launch: Launch,
        letters: str,
        depth: int,
    ) -> None:
        self.sets_paths |= "l" in letters or bool(_SETS_PATHS.search(text))
        self.sets_user |= bool(_SETS_USER.search(text))
        self.mends_line_ends |= bool(_MENDS_LINE_ENDS.search(text))
        if len(text) >= _SCRIPT_BYTES or re.search(r"(?m)^\s*alias ", text):
            return
        # A script may turn extglob on, which -n would not see.
        check = (shell.path, "-n", *(("-O", "extglob") if "extglob" in text and "bash" in shell.name else ()))
        commands = ((*check, *whole), *((*check, "-c", part) for part in wrappers.stops(text)))
        self.scripts.append(ShellText(name, launch.doubt, commands))
        read_in = "\n".join(map(self._text, wrappers.sourced(text, posixpath.dirname(whole[0]))))
        is_dash = posixpath.basename(self._files.real(shell.path)) == "dash"
        has_profile = "l" in letters or "BASH_ENV" in launch.env
        is_plain = not (launch.doubt or has_profile or wrappers.can_add_programs(text))
        for each in wrappers.launches(text, arguments, launch, letters, read_in, is_dash):
            is_bare = is_plain and "/" not in each.argv[0] and each.argv[0] != wrappers.READS_IN
            program = self._program(each.argv[0], each, "shell", 0) if is_bare else None
            self.follow(each._replace(doubt=False) if program and not program.status else each, depth - 1)

    def _text(self, path: str) -> str:
        with contextlib.suppress(OSError):
            return self._files.read(path, _SCRIPT_BYTES).partition(b"\0")[0].decode("ascii", "replace")
        return ""

    def _python(self, python: Program, arguments: list[str], launch: Launch) -> None:
        self._note_python(python, launch)
        options, runs, rest = PythonCall.parse(["python", *arguments])
        if {"-E", "-I", "-P", "-S"}.intersection(options) or runs == "-":
            return
        if runs == "-c":
            self._read_code(python, Entry("code", rest[0]), launch, [launch.cwd])
        elif runs == "-m" and rest[0]:
            self._read_code(python, Entry("module", rest[0]), launch, [launch.cwd])
            self._behind(python, rest[0], rest[1:], launch)
        elif runs != "-m" and (script := self._operand(runs, launch)):
            self._python_script(python, script, rest, launch)

    def _python_script(
        self, python: Program, script: Program, arguments: list[str], launch: Launch, when: int = ALWAYS
    ) -> None:
        self._note_python(python, launch)
        if python.status and script.status and script.status.type == "file":
            first = posixpath.dirname(self._files.real(script.path))
            self._read_code(python, Entry("script", script.path, when), launch, [first])
            self._behind(python, posixpath.basename(script.name), arguments, launch)

    def _note_python(self, python: Program, launch: Launch) -> None:
        if python.status and ("PATH" not in launch.unknown or python.name.startswith("/")):
            self.environment = Environment.of(python.path, launch.cwd, self._env_of(launch), self._view.env)

    def _env_of(self, launch: Launch) -> dict[str, str]:
        """After `gosu`, HOME says where Python finds what was installed for the user."""
        return {**launch.env, **({"HOME": self._user(launch).home} if launch.user and not self.user.uid else {})}

    def _behind(self, python: Program, name: str, arguments: list[str], launch: Launch) -> None:
        """What a launcher or a server of that name is told to run."""
        if name in launchers.TORCHRUN:
            self._python(python, launchers.workers(arguments, launch), launch._replace(unread=()))
        for word in [each for each in arguments if each.endswith(".py")][: name in launchers.RUN_SCRIPTS]:
            if script := self._operand(word, launch):
                # Such a server puts the working folder on the path too, or a folder above the script's.
                own = launch._replace(env={"PYTHONPATH": launch.cwd, **launch.env})
                before = self.environment
                self._python_script(python, script, [], own, CALLED if name in launchers.ON_DEMAND else ALWAYS)
                self.environment = before
        module = launchers.tasks(name, arguments, launch.env)
        # It may also end in a name, for which celery has its own search.
        for each in (module, f"{module}.celery") if module else ():
            if self._status(posixpath.join(launch.cwd, each.replace(".", "/") + ".py")):
                self._read_code(python, Entry("app", each), launch, [launch.cwd])
        if served := self._served(name, arguments, launch):
            self._read_served(python, served, launch)

    def _served(self, name: str, arguments: list[str], launch: Launch) -> servers.Served | None:
        def text_of(path: str) -> str:
            """Only a file that is absent has none."""
            return self._text(whole := posixpath.join(launch.cwd, path)) or "\n" * self._files.is_file(whole)

        return servers.application(name, [*arguments, *launch.unread], launch.env, text_of)

    def _read_served(self, python: Program, served: servers.Served, launch: Launch) -> None:
        folders = [posixpath.join(launch.cwd, each) for each in served.folders]
        self._read_code(python, Entry("app", served.target), launch, folders, posixpath.normpath(folders[0]))

    def _uwsgi(self, program: Program, served: servers.Served, launch: Launch) -> None:
        """It has the Python of the environment that it is told of, or else of the one that it is installed in."""
        prefix = served.virtualenv or posixpath.dirname(posixpath.dirname(program.path))
        python = self._program(posixpath.join(prefix, "bin/python3"), launch, "kernel", 0)
        if python and python.status:
            self._note_python(python, launch)
            self._read_served(python, served, launch)

    def _read_code(self, python: Program, entry: Entry, launch: Launch, first: list[str], folder: str = "") -> None:
        """`first` are the folders that come before all others on Python's path. A server may move to `folder`."""
        if launch.unknown & {"PATH", "PYTHON", CWD}:
            return
        env = {**launch.env, **Environment.of("", launch.cwd, self._env_of(launch), {}).env}
        user = self._user(launch)
        view = Interpreter(self._files, env, [python.path], self._view.python.multiarch, user.home)
        if not view.python.version:
            return
        view.put_first(first := [posixpath.normpath(each) for each in first])
        found = application.gather(view, entry, user, self._deep)
        is_supplied = linking.matcher(self._supplied)
        # What Python runs at its start may find modules elsewhere, and the host brings some libraries and programs.
        problems = (each for each in found.problems if not (view.unread and each.kind == "module"))
        problems = (each for each in problems if not (is_supplied(each.wanted) or is_supplied("/" + each.wanted)))
        found = found._replace(problems=tuple(problems))
        self.code.append(PythonCode(entry, launch.doubt, found, folder or launch.cwd, tuple(first)))

    def _operand(self, name: str, launch: Launch, also_on_path: bool = False) -> Program | None:
        path = posixpath.join(launch.cwd, name)
        if CWD in launch.unknown and not name.startswith("/"):
            return None
        status, written = self._status(path), name
        if not status and any(map(linking.matcher(self._supplied), (*_above(path), path))):
            return None
        if not status and also_on_path and "/" not in name:
            elsewhere = self._program(name, launch, "shell", 0)
            if not elsewhere or (elsewhere.status and "PATH" in launch.unknown):
                return None
            if elsewhere.status:
                path, written, status = elsewhere.path, elsewhere.path, elsewhere.status
        folder = posixpath.dirname(path)
        may_be_mounted = mounted_code.is_folder(folder) and not self._files.names(folder)
        program = Program(name, "read", launch.doubt or may_be_mounted, path, status, may_be_mounted=may_be_mounted)
        self.programs.append(self._gated(program, written, launch, READ) if status else program)
        return self.programs[-1]

    def _status(self, path: str) -> Status | None:
        with contextlib.suppress(OSError):  # a loop of links
            return self._files.status(path)
        return None

    def _program(self, name: str, launch: Launch, how: str, depth: int = 4) -> Program | None:
        """None where it cannot be told which file is meant."""
        if CWD in launch.unknown and "/" in name and not name.startswith("/"):
            return None
        folders = [""] if "/" in name else search_path(launch.env)
        first = None
        for written in (posixpath.join(folder, name) for folder in folders):
            path = posixpath.join(launch.cwd, written)
            if status := self._status(path):
                found = self._gated(Program(name, how, launch.doubt, path, status), written, launch, EXECUTE)
                if status.type == "file" and not found.denied:
                    return self._opened(found, written, launch, depth)
                first = first or found
            elif linking.matcher(self._supplied)(path):
                return None
        if "/" not in name and "PATH" in launch.unknown and self._may_be_elsewhere(name):
            return None
        return first or Program(name, how, launch.doubt, is_for_input=launch.is_for_input)

    def _may_be_elsewhere(self, name: str) -> bool:
        return not self._files.names("/") or bool(self._folders_with(name))

    def _folders_with(self, name: str) -> list[str]:
        return self._view.once(_folders_with, name)

    def _opened(self, program: Program, written: str, launch: Launch, depth: int) -> Program:
        head = self._files.read(program.path, 4096)
        if head.startswith(b"\x7fELF"):
            program = program._replace(machine=int.from_bytes(head[18:20], "big" if head[5:6] == b"\2" else "little"))
            loaders = [found.decode() for found in _LOADER.findall(head)[:1]]
            if absent := next((each for each in loaders if not self._status(each)), None):
                return program._replace(absent_loader=absent)
            return program._replace(lacks=self._lacks(program, launch, loaders[0]) if loaders else ())
        line = head.partition(b"\n")[0].decode(errors="replace")
        named = _interpreters(line) if depth and line.startswith("#!") else []
        found = (self._program(each, launch, how, depth - 1) for each, how in zip(named, ("kernel", "shell")))
        return self._gated(program, written, launch, READ)._replace(line=line, interpreters=tuple(filter(None, found)))

    def _lacks(self, program: Program, launch: Launch, own_loader: str) -> tuple[str, ...]:
        if "LD_" in launch.unknown or ("PATH" in launch.unknown and "/" not in program.name):
            return ()
        process = loader.Process(View(self._files, launch.env, self._view.python, own_loader))
        order = process.load_all([self._files.real(program.path)])
        with contextlib.suppress(elf.NotElfError):
            gaps = linking.gaps(process, order, order[:1], self._supplied, ["*"])
            return (*gaps.libraries, *gaps.versions)
        return ()

    def _gated(self, program: Program, written: str, launch: Launch, what: int) -> Program:
        user = self._user(launch)
        path = posixpath.join(launch.cwd, written)
        # The engine enters the working folder as root, so a relative path needs nothing of the folders above it.
        entered = () if written.startswith("/") else set(_above(self._files.real(self._workdir)))
        asked = [("enter", folder) for folder in dict.fromkeys(self._passed(path)) if folder not in entered]
        asked.append(("read" if what == READ else "execute", path))
        found = (Gate(verb, each, status) for verb, each in asked if (status := self._status(each)))
        gates = [each for each in found if ~each.status.mode & 0o111 * RIGHTS[each.verb]]
        denied = (Denied(*each, user.uid) for each in gates if not user.may(RIGHTS[each.verb], each.status))
        return program._replace(denied=next(denied, None), gates=tuple(dict.fromkeys((*program.gates, *gates))))

    def _passed(self, path: str) -> Iterator[str]:
        """The folders on the way to a file, as it is written and as its links lead."""
        for folder in _above(path):
            yield from _above(self._files.real(folder) + "/")
        yield from _above(self._files.real(path))


def _folders_with(view: View, name: str) -> list[str]:
    return [folder for folder, names in view.files.walk("/", NOT_THE_IMAGE) if name in names]


def _above(path: str) -> list[str]:
    return [path[: found.start()] for found in re.finditer("/", path) if found.start()]


def _interpreters(line: str) -> list[str]:
    first, *rest = line[2:].split() or [""]
    if first.endswith("/env") and rest[1:] and not rest[0].startswith("-"):  # the kernel passes them as one word
        return [first, " ".join(rest)]
    named = [word for word in rest if first.endswith("/env") and not word.startswith("-") and "=" not in word]
    return [first, *named[:1]]
