"""The programs and files that an image's command needs in order to start, as its user finds them."""

from __future__ import annotations

import contextlib
import posixpath
import re
from typing import Iterator, NamedTuple, Sequence

from .. import elf, finding, launching, linking, loader, runners
from ..accounts import EXECUTE, READ, RIGHTS, Account, account
from ..files import NOT_THE_IMAGE, Status
from ..launching import CWD, Launch
from ..view import View, search_path

_SETS_PATHS = re.compile(r"(?m)LD_LIBRARY_PATH|ldconfig|(^|[;&]|then|do)\s*(source|\.|eval) ")
_SETS_USER = re.compile(r"\b(HOME|USER|LOGNAME|XDG_CACHE_HOME)=|/etc/passwd|nss_wrapper|useradd|fixuid")
_SCRIPT_BYTES = 64 << 10
_DEEPEST = 8
_LOADER = re.compile(rb"(/[\w/.+-]*/ld-[\w.-]+)\0")
_PORT_VARIABLE = re.compile(r"\0(?:--port[\0=]|(?:--bind[\0=]|-b\0)[\w.]*:)(\$[{\w][^\0]*)")
_PYTHON = re.compile(r"python[\d.]*t?")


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
    the number by which an ELF file names its CPU.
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


class Trial(NamedTuple):
    """What only the interpreter can tell, and tells without running `subject`. It is sound if any command succeeds.

    `kind` is syntax, script, module, or app for a server's module. `fault` is for the host to fill in.
    """

    kind: str
    subject: str
    doubt: bool
    commands: tuple[tuple[str, ...], ...]
    env: dict[str, str]
    fault: str = ""


class Start(NamedTuple):
    """`programs` are in the order in which they start, and there are none for an image with no command.

    With `sets_paths`, something on the way may change where the loader looks. With `sets_user`, it may give the user
    a home or a name.
    """

    programs: tuple[Program, ...] = ()
    trials: tuple[Trial, ...] = ()
    user: Account = Account()
    sets_paths: bool = False
    sets_user: bool = False


def gather(view: View, argv: Sequence[str], workdir: str, user: str = "", supplied: Sequence[str] = ()) -> Start:
    """`supplied` has patterns of the libraries and the paths that the host brings."""
    following = _Following(view, account(view.files, user) if user else Account(), workdir, supplied)
    if argv:
        following.follow(Launch(tuple(argv), view.env, workdir), _DEEPEST)
    programs, trials = tuple(following.programs), tuple(following.trials)
    return Start(programs, trials, following.user, following.sets_paths, following.sets_user)


class _Following:
    def __init__(self, view: View, user: Account, workdir: str, supplied: Sequence[str]) -> None:
        self._view, self._files, self._workdir, self._supplied = view, view.files, workdir, supplied
        self.user, self.sets_paths, self.sets_user = user, False, False
        self.programs: list[Program] = []
        self.trials: list[Trial] = []

    def follow(self, launch: Launch, depth: int) -> None:
        name, *arguments = launch.argv
        self.sets_paths |= launch.env.get("LD_LIBRARY_PATH") != self._view.env.get("LD_LIBRARY_PATH")
        self.sets_user |= any(launch.env.get(each) != self._view.env.get(each) for each in ("HOME", "USER"))
        if name == launching.READS_IN:
            self._operand(arguments[0], launch)
            return
        program = self._program(name, launch, "kernel" if launch.by_kernel else "shell") if depth else None
        if not program:
            return
        self.programs.append(program)
        if not program.status or program.status.type != "file":
            return
        base = posixpath.basename(name)
        runs = posixpath.basename(program.interpreters[-1].name) if program.interpreters else base
        wrapped = launching.unwrapped(launch) or runners.in_environment(launch)
        if not (wrapped or re.fullmatch(r"\w{0,2}sh", runs)) and (
            literal := _PORT_VARIABLE.search("\0".join(launch.argv))
        ):
            self.programs[-1] = program._replace(literal=literal[1])
        if wrapped:
            if base in launching.AS_ANOTHER and not program.status.mode & 0o4000:
                self.programs[-1] = program._replace(switch=self._switch(launch, wrapped.user))
            self.follow(wrapped, depth - 1)
        elif base in launching.SHELLS:
            self._shell(program, arguments, launch, depth)
        elif _PYTHON.fullmatch(base):
            self._python(program, arguments, launch)
        elif runs in launching.SHELLS:
            letters = "".join(re.findall(r" -(\w+)", program.line or "")).replace("S", "")
            self._script(program.interpreters[-1], program, arguments, launch, letters, depth)
        elif _PYTHON.fullmatch(runs) and "=" not in (program.line or ""):  # env -S may set its path
            self._python_script(program.interpreters[-1], program, arguments, launch)

    def _user(self, launch: Launch) -> Account:
        return account(self._files, launch.user) if launch.user and not self.user.uid else self.user

    def _switch(self, launch: Launch, user: str) -> Switch:
        name = user.partition(":")[0]
        listed = re.search(rf"(?m)^{re.escape(name)}:", self._files.text("/etc/passwd"))
        return Switch(self._user(launch).uid, name, name.isdigit() or not name or bool(listed))

    def _shell(self, shell: Program, arguments: list[str], launch: Launch, depth: int) -> None:
        letters, operands = launching.shell_operands(arguments)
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
        if len(text) >= _SCRIPT_BYTES or re.search(r"(?m)^\s*alias ", text):
            return
        # A script may turn extglob on, which -n would not see.
        check = (shell.path, "-n", *(("-O", "extglob") if "extglob" in text and "bash" in shell.name else ()))
        commands = ((*check, *whole), *((*check, "-c", part) for part in launching.stops(text)))
        self.trials.append(Trial("syntax", name, launch.doubt, commands, {}))
        read_in = "\n".join(map(self._text, launching.sourced(text)))
        is_dash = posixpath.basename(self._files.real(shell.path)) == "dash"
        for each in launching.launches(text, arguments, launch, letters, read_in, is_dash):
            self.follow(each, depth - 1)

    def _text(self, path: str) -> str:
        with contextlib.suppress(OSError):
            return self._files.read(path, _SCRIPT_BYTES).partition(b"\0")[0].decode("ascii", "replace")
        return ""

    def _python(self, python: Program, arguments: list[str], launch: Launch) -> None:
        while arguments and (option := re.fullmatch(r"-[bBdOqsuv]*(?:([mWX])(.*))?", arguments[0])):
            taken = 2 if option[1] and not option[2] else 1
            value, arguments = option[2] or "".join(arguments[1:2]), arguments[taken:]
            if option[0] == "-":
                return
            if option[1] == "m":
                if value:
                    self._try(python, "module", value, launch)
                    self._behind(python, value, arguments, launch)
                return
        if arguments and not arguments[0].startswith("-") and (script := self._operand(arguments[0], launch)):
            self._python_script(python, script, arguments[1:], launch)

    def _python_script(self, python: Program, script: Program, arguments: list[str], launch: Launch) -> None:
        if python.status and script.status and script.status.type == "file":
            self._try(python, "script", script.path, launch)
            self._behind(python, posixpath.basename(script.name), arguments, launch)

    def _behind(self, python: Program, name: str, arguments: list[str], launch: Launch) -> None:
        """What a launcher or a server of that name is told to run."""
        if name in runners.TORCHRUN:
            self._python(python, runners.workers(arguments, launch), launch._replace(unread=()))
        found = finding.application([*arguments, *launch.unread]) if name in finding.SERVERS else None
        if not found or launch.env.keys() & finding.SERVER_VARIABLES:
            return
        application, folder = found
        if not any(self._status(posixpath.join(launch.cwd, each, "gunicorn.conf.py")) for each in ("", folder)):
            self._try(python, "app", application, launch, folder)

    def _try(self, python: Program, kind: str, subject: str, launch: Launch, folder: str = "") -> None:
        if launch.unknown & {"PATH", "PYTHON", CWD}:
            return
        env = {name: each for name, each in launch.env.items() if self._view.env.get(name) != each}
        if path := launch.env.get("PYTHONPATH"):  # Python makes these absolute before it can change its folder
            env["PYTHONPATH"] = ":".join(posixpath.join(launch.cwd, each) for each in path.split(":"))
        if launch.user and not self.user.uid:  # where it finds what was installed for the user
            env["HOME"] = self._user(launch).home
        command = finding.command(python.path, kind, subject, launch.cwd, folder, self._user(launch))
        named = subject.partition(":")[0] if kind == "app" else subject
        self.trials.append(Trial(kind, named, launch.doubt, (command,), env))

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
        program = Program(name, "read", launch.doubt, path, status)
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
        return first or Program(name, how, launch.doubt)

    def _may_be_elsewhere(self, name: str) -> bool:
        listed = self._files.walk("/", NOT_THE_IMAGE)
        return not self._files.names("/") or any(name in names for _, names in listed)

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
        env = dict(launch.env)
        if musl := re.search(r"ld-musl-\w+", own_loader):
            folders = self._files.text(f"/etc/{musl[0]}.path").split() or ["/usr/local/lib"]
            env["LD_LIBRARY_PATH"] = ":".join([env.get("LD_LIBRARY_PATH", ""), *folders])
        process = loader.Process(View(self._files, env, self._view.python))
        order = process.load_all([self._files.real(program.path)])
        with contextlib.suppress(elf.NotElfError):
            if not any("$" in folder for each in order for folder in _search_paths(each)):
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


def _above(path: str) -> list[str]:
    return [path[: found.start()] for found in re.finditer("/", path) if found.start()]


def _search_paths(loaded: loader.Loaded) -> list[str]:
    """What is left of a $ in these is a token that only the real loader knows."""
    return [re.sub(r"\$\{?ORIGIN", "", folder) for folder in (*loaded.elf.rpath, *loaded.elf.runpath)]


def _interpreters(line: str) -> list[str]:
    first, *rest = line[2:].split() or [""]
    if first.endswith("/env") and rest[1:] and not rest[0].startswith("-"):  # the kernel passes them as one word
        return [first, " ".join(rest)]
    named = [word for word in rest if first.endswith("/env") and not word.startswith("-") and "=" not in word]
    return [first, *named[:1]]
