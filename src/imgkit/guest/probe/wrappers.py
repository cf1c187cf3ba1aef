"""Finds by static analysis which command a wrapper or a shell script runs next."""

from __future__ import annotations

import posixpath
import re
from typing import Iterator, Mapping, NamedTuple, Sequence

from .shell_script import Step, steps_of, uncommented

SHELLS = ("sh", "bash", "dash", "ash")
CWD = "the working folder"
READS_IN = "."
_EVERYTHING = frozenset(("PATH", "LD_", "PYTHON", CWD))
# By wrapper, the options that take a value.
_WRAPPERS = {
    "tini": ("-p", "-e"),
    "tini-static": ("-p", "-e"),
    "docker-init": ("-p", "-e"),
    "dumb-init": ("-r", "--rewrite"),
    "catatonit": (),
    "nohup": (),
    "nice": ("-n", "--adjustment"),
    "stdbuf": ("-i", "-o", "-e"),
    "ddtrace-run": (),
}
INITS = ("tini", "tini-static", "docker-init", "dumb-init", "catatonit")
CONDAS = ("conda", "mamba", "micromamba")
_CONDA_HOOK = re.compile(r"eval [^\n]*(shell\.bash|shell\.posix|shell) +hook")
AS_ANOTHER = ("gosu", "su-exec")
_CHANGES_USER = re.compile(
    r"(?s)(--reuid[=\0]|-u\0)(?P<user>[\w.-]+)\0((--regid[=\0]|--inh-caps[=\0])[^\0]+\0|--(\w+-groups|no-new-privs)?\0)*"
    r"(?P<command>[^-].*)"
)
# These neither make a program nor fail for want of one.
_HARMLESS = re.compile(
    r"[:.]|\[\[?|alias|break|case|cd|continue|declare|done|echo|esac|eval|exit|export|false|fi|for|function|hash|kill"
    r"|let|local|popd|printf|pushd|pwd|read|readonly|return|set|shift|shopt|source|test|trap|true|type|typeset|ulimit"
    r"|umask|unset|wait|}|cat|date|dirname|grep|id|ls|mkdir|sleep|touch|uname"
    r"|bg|compgen|dirs|disown|enable|fg|getopts|jobs|mapfile|readarray|times|unalias"
)
# These wait for a service or prepare its data, and make nothing that a later command could lack.
_MAKES_NO_SOFTWARE = re.compile(
    r"(\S*/)?(pg_isready|psql|mysql(admin)?|redis-cli|nc|wait-for(-it)?(\.sh)?|alembic|flask db|airflow db)( |$)"
    r"|(\S+ )?\S*(manage\.py|django-admin) (migrate|collectstatic|createsuperuser|check|loaddata|wait_for_db)\b"
    r"|(\S+ )?(-m )?\S*(wait_for\w*(\.py)?|alembic)( |$)"
)
# Any other file that a script reads in may be one that the cluster mounts, as secrets are.
_SETS_UP = re.compile(r"[\w./-]*/(activate|conda\.sh|set_env\.sh)")
_MAKES = re.compile(r"\b(install|sync|curl|wget|ln|cp|mv|tar|unzip|chmod|make|shift|exec)\b|\bset +--")
_ADDS_PROGRAMS = re.compile(
    r"(?m)\b(install|add|sync|make|PATH|s?bin|source|eval|bash|setup|bootstrap)\b|(^|[;&|] *)\s*\.[ /]|\.sh\b"
    r"|\bexit( +0)? *($|;)|\S.*\bexec\b|^\s+exec\b|\| *sh\b|-C +/(usr|\s|$)"
)
_OF_TAR = {"zstd": "--zstd", "xz": r"--xz|-?[a-z]*J[a-z]*", "bzip2": r"--bzip2|-?[a-z]*j[a-z]*"}
_ARGUMENTS = ("$@", "${@}", "$*")
_ASSIGNS = re.compile(r"([A-Za-z_]\w*)\+?=")
_HANDS_ON = re.compile(r"(?:find .*? -exec(?:dir)?|xargs(?: -[InPL] ?\S+| -[0rt]+| --\S+=\S+)*) ([a-z]\S*)")


class Launch(NamedTuple):
    """A command, and how it is started.

    `unknown` has what may have changed before it: variables by their start, and CWD. With `doubt`, it may never be
    reached, or something before it may make what it needs. `user` is whom root has become. `unread` has the
    words that follow `argv`, from the first that only a shell can work out. `activated` is an environment that is
    to come first on the PATH: path:FOLDER, conda:NAME, or a project's tool with a colon, such as uv:.
    """

    argv: tuple[str, ...]
    env: Mapping[str, str]
    cwd: str
    by_kernel: bool = True
    unknown: frozenset[str] = frozenset()
    doubt: bool = False
    user: str = ""
    unread: tuple[str, ...] = ()
    activated: str = ""
    is_for_input: bool = False


def unwrapped(launch: Launch) -> Launch | None:
    """The command behind an init, `env` or `gosu`."""
    name, rest = posixpath.basename(launch.argv[0]), list(launch.argv[1:])
    launch = launch._replace(by_kernel=False)
    if name in _WRAPPERS:
        while rest and rest[0].startswith("-"):
            if rest[0] in ("-h", "-l", "-P", "-V", "--help", "--version"):
                return None
            rest = rest[2 if rest[0] in _WRAPPERS[name] else 1 :]
    elif name in AS_ANOTHER and rest and not rest[0].startswith("-"):
        rest, launch = rest[1:], launch._replace(user=rest[0])
    elif name in ("setpriv", "runuser") and (found := _CHANGES_USER.fullmatch("\0".join(rest))):
        rest, launch = found["command"].split("\0"), launch._replace(user=found["user"])
    elif name == "env":
        rest = rest[rest[:1] == ["--"] :]
        while rest and _ASSIGNS.match(rest[0]):
            launch = _assigned(launch, rest.pop(0))
    else:
        return None
    return launch._replace(argv=tuple(rest)) if rest and not rest[0].startswith("-") else None


def shell_operands(arguments: Sequence[str]) -> tuple[str, list[str]]:
    """The letters of a shell's options, with l for --login, and what follows them."""
    letters, rest = "", list(arguments)
    while rest and rest[0][:1] in ("-", "+"):
        option = rest.pop(0)
        if option.startswith("--"):
            letters += {"--": "", "--login": "l", "--norc": "", "--noprofile": ""}.get(option, "s")
        else:
            letters += option[1:]
            rest = rest[option.endswith(("o", "O")) :]
    return letters, rest


def sourced(text: str, folder: str) -> list[str]:
    """The files that a script in `folder` reads in. A folder that it works out is taken to be its own."""
    named = (step.words[1] for step in steps_of(text) if step.words[0] in (".", "source") and step.words[1:])
    paths = (re.sub(r"^\$\{?\w+\}?(?=/)", lambda _: folder, each) for each in named)
    return [path for path in paths if path.startswith("/")]


def launches(
    text: str, arguments: Sequence[str], launch: Launch, letters: str, read_in: str, is_dash: bool = False
) -> Iterator[Launch]:
    """The commands that a script cannot do without. `read_in` is the text of the files that it sources."""
    steps = steps_of(text)
    both = f"{text}\n{read_in}"
    functions = {*re.findall(r"(?<![\w:.-])([\w:.-]+) *\(\)", both), *re.findall(r"function +([\w:.-]+)", both)}
    written = {posixpath.basename(path) for path in re.findall(r""">\s*["']?([\w./-]+)""", text)} - {"null"}
    # What it reads in from a file that is not known may define any function.
    may_define = bool(re.search(r"(?m)^\s*(\.|source) ", read_in))
    launch = launch._replace(by_kernel=False, doubt=launch.doubt or bool(_MAKES.search(uncommented(read_in))))
    if set(letters) & set("li") or "BASH_ENV" in launch.env:
        launch = launch._replace(unknown=_EVERYTHING)
    # It may take its first argument for something else than a program.
    interprets = any(step.words[0] == "shift" or _sets_arguments(step.words) for step in steps) or any(
        uncommented(text).count(name) > sum(step.words[0] == name for step in steps)
        for name in map(posixpath.basename, arguments[:1])
    )
    looks = any(re.search(r"\$\{?[1*]", word) for step in steps if step.words[0] != "local" for word in step.words)
    strict = "e" in letters
    for number, step in enumerate(steps):
        words, own = list(step.words), launch
        while words and _ASSIGNS.match(words[0]):
            own = _assigned(own, words.pop(0), step.depth > 0)
        if not words:
            launch = own
            continue
        replaces = words[0] == "exec"
        words = words[replaces:]
        if not words:
            continue
        is_tested = step.before == "&&" and steps[number - 1].words[0].startswith(("[", "test"))
        ends_a_pipe = step.before == "|" and all(each.before != "||" for each in steps[max(number - 2, 0) : number])
        led = (step.before in ("", ";", "\n", "&&") or ends_a_pipe) and not is_tested
        ends = step.after in ("", ";", "\n")
        needed = replaces or (strict and ends) or all(later.before == "&&" for later in steps[number + 1 :])
        needed = led and ((needed and (ends or step.after == "&&")) or (step.after == "&" and _is_python(words)))
        if posixpath.basename(words[0]) in CONDAS and (activated := _activation(words)) and not step.depth:
            launch = launch._replace(activated=activated, unknown=launch.unknown | {"LD_"})
            continue
        if words[0] == "eval" and _CONDA_HOOK.search(text):
            continue
        if not replaces and (_HARMLESS.fullmatch(words[0]) or words[0] in functions):
            if words[0] == "source" and is_dash and "source" not in functions:
                yield from [own._replace(argv=("source",))] * (needed and not step.depth)
                continue
            if words[0] in (".", "source") and words[1:]:
                if needed and not step.depth and _SETS_UP.fullmatch(words[1]):
                    yield own._replace(argv=(READS_IN, words[1]))
                may_define |= not (words[1].endswith("activate") or re.fullmatch(r"/[^$*]*", words[1]))
            launch = _after(launch, words, step, is_tested)
            if words[0] == "set":
                strict = any(re.fullmatch(r"-\w*e\w*", word) for word in words) or (strict and "+e" not in words)
            continue
        if step.is_awaited and step.depth == 1 and re.fullmatch(r"(?!command$)\w[\w.+-]*", words[0]):
            yield own._replace(argv=(words[0],), doubt=own.doubt or may_define)
        # A script that ends by starting a server may have nothing to loop over.
        is_a_job = needed and not any(each.words[0] == "exec" for each in steps)
        for name in _run_for_each(words, step) if is_a_job else ():
            yield own._replace(argv=(name,), doubt=own.doubt or may_define, is_for_input=True)
        passes = any(word in _ARGUMENTS for word in words)
        # `if [ $# -eq 0 ]` chooses between the arguments and a default.
        chosen = passes and "$#" in text and not looks and bool(arguments)
        if needed and (chosen or not step.depth):
            given = [*arguments, *launch.unread]
            argv = whole = [each for word in words for each in (given if word in _ARGUMENTS else [word])]
            argv = argv[: next((at for at, word in enumerate(argv) if re.search(r"[$`*?~]", word)), len(argv))]
            if passes and interprets:
                argv, whole = argv[: next(at for at, word in enumerate(words) if word in _ARGUMENTS)], words
            is_builtin = not replaces and argv and (_HARMLESS.fullmatch(argv[0]) or argv[0] in ("command", "builtin"))
            if argv and not argv[0].startswith("-") and not is_builtin:
                # A login shell's profile has functions too, such as `module`.
                is_defined = may_define or ("l" in letters and number < len(steps) - 1)
                is_function = is_defined and not replaces and words[0] == argv[0] and "/" not in argv[0]
                doubt = own.doubt or is_function or bool(written.intersection(map(posixpath.basename, argv[:2])))
                yield own._replace(argv=tuple(argv), unread=tuple(whole[len(argv) :]), doubt=doubt)
                yield from (own._replace(argv=(each,), doubt=doubt) for each in _compressors(words))
            if replaces and not step.depth:
                return
        if replaces and words[0] in AS_ANOTHER and words[1:]:
            # `if [ "$(id -u)" = 0 ]` leaves what follows to the other user.
            is_only = sum(each.words.count(words[0]) for each in steps) == 1 and not (looks or launch.user)
            is_sure = is_only and "$" not in words[1] and re.search(r"\bid -u\b|\$\{?E?UID\b", text)
            launch = launch._replace(user=words[1]) if is_sure else launch._replace(unknown=launch.unknown | {"PYTHON"})
        line = " ".join(words)
        is_ping = step.is_awaited and words[0] == "curl" and not re.search(r" (-\w*[oO]|--output) *(?!/dev)", line)
        if not replaces and (is_ping or _MAKES_NO_SOFTWARE.match(line)) and "--" not in words:
            continue
        if step.after != "&" and not (
            replaces and (words[0] in AS_ANOTHER or ("$#" in text and not looks and arguments and not passes))
        ):
            launch = launch._replace(doubt=True)


def _run_for_each(words: list[str], step: Step) -> list[str]:
    """The programs that it runs only if there is some input."""
    found = _HANDS_ON.match(" ".join(words)) if step.is_for_each or not step.depth else None
    names = [*words[:1] * step.is_for_each, *(found.groups() if found else ())]
    return [each for each in names if re.fullmatch(r"(?!(command|builtin|read)$)\w[\w.+-]*", each)]


def _compressors(words: list[str]) -> list[str]:
    """Those that tar runs for its options."""
    options = " ".join(each for at, each in enumerate(words) if at == 1 or each.startswith("-")) * (words[0] == "tar")
    return [name for name, option in _OF_TAR.items() if re.search(rf"(^| )({option})\b", options)]


def can_add_programs(text: str) -> bool:
    """Whether a script may put a program on the PATH, or end before its last line with no fault."""
    return bool(_ADDS_PROGRAMS.search(uncommented(text.partition("\n")[2] if text.startswith("#!") else text)))


def _is_python(words: list[str]) -> bool:
    """A helper that a script starts with & may be optional, but a Python program is the application's."""
    return bool(re.fullmatch(r"python[\d.]*|uvicorn|gunicorn", posixpath.basename(words[0])))


def _activation(words: list[str]) -> str:
    """The environment that a command activates, as a Launch has it."""
    if len(words) < 2 or re.search(r"[$`~]", "".join(words[1:])):
        return ""
    first, script, name = posixpath.basename(words[0]), words[1], "".join(words[2:3])
    is_sourced = first in (".", "source") and posixpath.basename(script) == "activate"
    if (first in CONDAS and script == "activate") or (is_sourced and (name or script == "activate")):
        return conda_environment(name or "base")
    return f"path:{script[: -len('/bin/activate')]}" if is_sourced and script.endswith("/bin/activate") else ""


def conda_environment(name: str) -> str:
    return f"path:{name}" if "/" in name else f"conda:{name}"


def stops(text: str) -> list[str]:
    """The script up to each of its first lines that may end it well. A shell never reads what is below such a line."""
    ends = re.finditer(r"""(?m)^(?:.*; *)?['"]*(?:exit\b(?! +[1-9])|exec['"]* +[^\s\d<>&]).*$""", text)
    return [text[: found.end()] for found in ends][:8]


def _sets_arguments(words: list[str]) -> bool:
    operands = (word for before, word in zip(words, words[1:]) if not before.endswith("o"))
    return words[0] == "set" and any(word == "--" or word[:1] not in "-+" for word in operands)


def _after(launch: Launch, words: list[str], step: Step, is_tested: bool) -> Launch:
    """What a command of the shell's own leaves. With `is_tested`, a test decides whether it runs."""
    if words[0] in (".", "source") and words[1:] and words[1].endswith(("/conda.sh", "/mamba.sh")):
        return launch
    if (activated := _activation(words)) and not step.depth and not is_tested:
        return launch._replace(activated=activated, unknown=launch.unknown | {"LD_"})
    if words[0] in (".", "source", "eval"):
        return launch._replace(unknown=_EVERYTHING)
    if words[0] == "exit" and words[1:] in ([], ["0"]):
        return launch._replace(doubt=True)
    if words[0] in ("cd", "pushd", "popd"):
        is_sure = not step.depth and step.before != "||" and not is_tested
        if words[0] == "cd" and len(words) == 2 and is_sure and re.fullmatch(r"[\w./][\w./-]*", words[1]):
            return launch._replace(cwd=posixpath.join(launch.cwd, words[1]))
        return launch._replace(unknown=launch.unknown | {CWD})
    for word in words[1:] if words[0] in ("export", "declare", "readonly", "unset") else ():
        launch = _assigned(launch, word, step.depth > 0 or step.before in ("&&", "||"))
    return launch


def _assigned(launch: Launch, word: str, perhaps: bool = False) -> Launch:
    name, sign, value = word.partition("=")
    if re.search(r"[$`]", name):  # export $(cat .env)
        return launch._replace(unknown=launch.unknown | (_EVERYTHING - {CWD}))
    value = re.sub(rf"\$(?:{re.escape(name)}\b|\{{{re.escape(name)}\}})", lambda _: launch.env.get(name, ""), value)
    if perhaps or not sign or name.endswith("+") or re.search(r"[$`~]", value):
        return launch._replace(unknown=launch.unknown | {each for each in _EVERYTHING if name.startswith(each)})
    return launch._replace(env={**launch.env, name: value})
