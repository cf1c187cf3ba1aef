import os
import shlex
import sys

import pytest
from support.project import run, with_imgkit

from imgkit import cli


@pytest.mark.parametrize("command", [*cli.COMMANDS, "patch check", "patch new"])
def test_each_help_has_an_example_whose_flags_exist(project, command):
    shown = project.run(*command.split(), "--help").out
    example = shlex.split(shown.partition("Example:\n")[2].splitlines()[0])
    assert example[: 1 + len(command.split())] == ["imgkit", *command.split()]
    flags = [word for word in example if word.startswith("-") and word != "--"]
    assert command == "patch" or all(flag in shown.partition("Options:")[2] for flag in flags)


def test_a_misspelt_command_or_target_gets_a_suggestion(project):
    assert "Did you mean 'build'?" in project.run("biuld", code=2).err
    assert "Did you mean 'rocm-vllm'?" in project.run("show", "rocm-vlm", code=2).err
    assert "Did you mean 'rehearsal'?" in project.run("show", "rocm-vllm:rehersal", code=2).err


@pytest.mark.parametrize(
    ("line", "offered"), [("imgkit bu", ["build"]), ("imgkit build deep", ["deepep-cuda", "deepep-cuda:rehearsal"])]
)
def test_the_shell_completes_commands_and_targets(project, line, offered):
    env = {"_IMGKIT_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    assert run("imgkit", env=with_imgkit(os.environ | env)).split() == offered


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        (["--version"], {"yaml", "jinja2", "docker"}),
        (["render", "rocm-vllm", "--stdout"], {"docker", "requests", "rich"}),
    ],
)
def test_a_command_imports_only_what_it_uses(project, arguments, unused):
    traced = run(sys.executable, "-X", "importtime", "-m", "imgkit", *arguments, check=False).stderr
    imported = {line.rpartition("|")[2].strip() for line in traced.splitlines()}
    assert "typer" in imported
    assert not imported & unused


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("rocm-vllm", "--device /dev/kfd --device /dev/dri --group-add video --cap-add SYS_PTRACE"),
        ("deepep-cuda", "--ulimit memlock=-1 --gpus all --ipc host"),
        ("ascend-libtorch", "--device /dev/davinci0 --device /dev/davinci_manager"),
        ("iluvatar-bi100", "--ipc host --network host --privileged"),
    ],
)
def test_run_prints_the_platforms_flags_and_keeps_arguments_whole(project, target, flags):
    printed = project.run("run", target, "--print", "--", "a b", "; c").out
    assert flags in printed
    assert shlex.split(printed)[-3:] == [f"imgkit/{target}:latest", "a b", "; c"]
