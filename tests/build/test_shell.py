"""From a failed step to a shell before it."""

import os
import pty
import select
import shlex
import subprocess

from support.images import unique
from support.project import finish, until

SCRIPT = "echo one > /tmp/during\n\n  test -e /missing\necho never"


def failing(project, base):
    steps = [
        {"run": "chmod 1777 /tmp; mkdir /made; echo ${{ word }} > /made/above"},
        {"run": SCRIPT, "name": "compile", "user": "1234:1234", "workdir": "/made"},
        {"run": "touch /below"},
    ]
    return project.recipe(name=unique(), base=base, vars={"word": "a"}, args={"LEVEL": "1"}, steps=steps)


def piped(project, *arguments, text, code=0):
    project.write("input", text)
    with open("input") as commands:
        return project.run(*arguments, stdin=commands, code=code)


def test_a_failed_script_names_its_line_and_the_command_for_a_shell_there(project, tiny, builder):
    name = failing(project, tiny)
    failed = project.run("build", name, "--set", "word=b c", "--build-arg", "LEVEL=2", code=4)
    assert "  | imgkit: line 3 of the script failed: test -e /missing\n" in failed.err
    command = shlex.split(failed.err.partition("To open a shell before that step: imgkit ")[2].splitlines()[0])
    opened = piped(project, *command, text="cat above; echo $LEVEL $(id -u); ls /tmp; exit 9", code=9)
    assert opened.out == "b c\n2 1234\n"
    assert "before step 'compile'" in opened.err


def test_a_shell_on_a_terminal_opens_before_the_step_that_last_failed(project, tiny):
    name = failing(project, tiny)
    project.run("build", name, code=4)
    ours, theirs = pty.openpty()
    child = project.start("shell", name, stdin=theirs, stdout=theirs, stderr=subprocess.PIPE)
    seen = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 4096))
        return text in seen

    until(lambda: shows(b"/made $"), 600)
    os.write(ours, b"test -t 0 && echo is-$(cat above)-tty; exit 5\n")
    until(lambda: shows(b"is-a-tty"), 600)
    finish(child, 5)
    os.close(ours)
    os.close(theirs)


def test_with_no_failure_the_shell_comes_after_the_last_step_and_at_names_any(project, tiny):
    name = failing(project, tiny)
    project.run("build", name, code=4)
    recipe = project.folder / f"recipes/{name}/recipe.yaml"
    recipe.write_text(recipe.read_text().replace("/missing", "/made"))
    project.run("build", name, "--no-verify")
    look = "ls /below /made/above 2> /dev/null; true"
    assert piped(project, "shell", name, text=look).out == "/below\n/made/above\n"
    shown = piped(project, "shell", name, "--at", "touch", "--json", text=look).json
    assert (shown["step"], shown["stdout"], shown["exit_code"]) == ("run touch /below", "/made/above\n", 0)
    assert "  3  compile\n" in project.run("shell", name, "--at", "1", code=2).err
    assert "several steps" in project.run("shell", name, "--at", "run", code=2).err
