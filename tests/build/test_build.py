import json
import os
import pty
import random
import re
from pathlib import Path

import pytest
from support.images import docker, inside, make, results, unique
from support.project import finish

AWKWARD = {
    "quotes": b'it\'s "quoted" \\ and $HOME `id` $(id)\n',
    "layout": b"\n\n# a comment\n   # another\n\ttab\ntrailing \\\n  \n<<EOF\nEOF",
    "braces": b"${#A[@]} {{ bos_token }} {{.Id}} {% raw %} ${{ x }} %s %d\n",
    "windows": b"\xef\xbb\xbfone\r\ntwo\r\n",
    "中 文": "中文\u2028\n".encode(),
    "binary": random.Random(1).randbytes(150_000),
    "long": b"x" * 70_000 + b"\n",
    "many": b"a line of text\n" * 12_000,
    "empty": b"",
}


def tagged(engine, name):
    return engine.find(f"imgkit/{name}:latest")


def test_a_plain_docker_build_needs_no_context_and_keeps_every_byte(project, tiny, builder, docker_config, tmp_path):
    name = project.recipe(
        base=tiny,
        steps=[{"file": {"from": "files", "to": "/opt/a folder"}}],
        files={f"files/{name}": data for name, data in AWKWARD.items()},
    )
    dockerfile = project.run("render", name, "--stdout").out
    env = {**os.environ, "DOCKER_BUILDKIT": str(int(builder == "buildkit"))}
    docker("build", "--network", "host", "-t", tag := f"imgkit/{unique()}", "-", input=dockerfile, env=env)
    container = docker("create", tag, "sh").strip()
    docker("cp", f"{container}:/opt/a folder", tmp_path / "out")
    docker("rm", container)
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == AWKWARD
    project.run("verify", name, "--image", tag)


def test_any_env_or_label_value_survives(project, engine, tiny, builder):
    chance, pieces = (
        random.Random(1),
        ['"', "'", "\\", "$", "$A", "${A}", " ", "#", "=", "中", "`", "\t", "a", "<<E", "{{"],
    )
    values = ['{"a": [1, "b c"]}', "", " edge ", "ends\\"]
    values += ["".join(chance.choices(pieces, k=chance.randint(1, 8))) for _ in range(150)]
    values = [value for value in values if "${{" not in value]
    labels = {f"l{number}": value for number, value in enumerate(values)}
    env = {"V": "|".join(values).replace("$", "$$"), "W": "ends\\", "X": "/x:$W:${W:+set}:${NONE:-unset}"}
    image = engine.find(make(project.folder, base=tiny, labels=labels, env=env))
    assert {name: image.labels[name] for name in labels} == labels
    assert (image.env["V"], image.env["X"]) == ("|".join(values), "/x:ends\\:set:unset")


def test_the_images_settings(project, engine, tiny, builder):
    tag = make(
        project.folder,
        base=tiny,
        user="1234:1234",
        workdir="/a folder/$x",
        expose=["8000"],
        entrypoint="start.sh",
        cmd=["one two", "$three"],
        steps=[{"run": "id -u > /built-by"}],
        files={"start.sh": '#!/bin/sh\nprintf "%s|" "$(id -u)" "$(cat /built-by)" "$PWD" "$@"\n'},
    )
    assert docker("run", "--rm", "--network", "none", tag) == "1234|0|/a folder/$x|one two|$three|"
    assert "8000/tcp" in docker("inspect", tag)


def test_a_failure_names_the_step_and_its_line_and_shows_the_end_of_its_output(project, engine, tiny, builder):
    name = project.recipe(
        f"""
        base: {tiny}
        stages:
          one:
            steps: [run: touch /a]
          two:
            from_stage: one
            steps:
              - env: {{A: b}}
              - run: |
                  seq 1000
                  sleep 0.3; echo 编译失败 >&2
                  false
                  echo never
                name: compile
        steps: [copy: {{stage: two, from: /a, to: /a}}]
        """,
        name=unique(),
    )
    error = project.run("build", name, "--json", code=4).json[0]["error"]
    assert error.startswith(f"recipes/{name}/recipe.yaml:9: step 'compile' failed: exit code 1\n")
    assert "| 1000\n" in error
    assert "| 编译失败\n" in error
    assert "| 500\n" not in error
    log = Path(error.rpartition("The full log is ")[2].splitlines()[0]).read_text()
    assert "\n500\n" in log
    assert "never" not in log
    assert not tagged(engine, name)


@pytest.mark.store
def test_a_failure_in_a_very_long_dockerfile_is_named_too(project, tiny):
    steps = [{"run": "exit 7", "name": "first"}, {"file": {"from": "long", "to": "/long"}}]
    project.recipe(base=tiny, steps=steps, files={"long": random.Random(1).randbytes(1_000_000)})
    assert "step 'first' failed: exit code 7" in project.run("build", "app", code=4).err


def test_a_failed_pipeline_fails_the_step(project, debian):
    assert (
        "exit code 1" in project.run("build", project.recipe(base=debian, steps=[{"run": "false | cat"}]), code=4).err
    )


def test_a_failed_image_gets_no_tag_and_stays_reachable(project, engine, tiny, builder):
    name = project.recipe(name=unique(), base=tiny, steps=[{"run": "echo 1 > /a"}], checks=[{"command": "grep 1 /a"}])
    good = project.run("build", name, "--json").json[0]["image"]
    project.recipe(name=name, base=tiny, steps=[{"run": "echo 2 > /a"}], checks=[{"command": "grep 1 /a"}])
    [failed] = project.run("build", name, "--json", code=1).json
    assert (failed["tags"], tagged(engine, name).id) == ([], good)
    assert inside(failed["image"], "cat", "/a") == "2\n"


def test_nothing_is_done_twice(project, tiny, builder):
    def build(check, *flags):
        project.recipe(base=tiny, steps=[{"run": "true"}], checks=[{"command": check}])
        [result] = project.run("build", "app", "--json", *flags).json
        return result["reused"], result["image"], result["report"]["created"]

    _, image, verified = build("true")
    assert build("true") == (True, image, verified)
    reused, same, again = build("ls")
    assert (reused, same, again != verified) == (True, image, True)
    assert build("ls", "--no-cache")[:2] != (True, image)


def test_an_edited_patch_keeps_the_cache_of_the_steps_above(project, python, builder):
    def cached(new):
        edit = {"name": "fix", "root": "/src", "file": "a", "find": "one", "replace": new}
        project.recipe(base=python, steps=[{"run": "mkdir /src; echo one > /src/a", "name": "slow"}, {"patch": edit}])
        steps = project.run("build", "app", "--json").json[0]["report"]["steps"]
        return {step["title"]: step["cached"] for step in steps}

    cached(unique())
    # An engine that other tests build on at the same time now and then misses its cache once.
    edits = (cached(unique()) for _ in range(3))
    assert any((each["slow"], each["patch fix"]) == (True, False) for each in edits)


def test_build_arguments_reach_steps_and_vars_cannot_be_shadowed(project, tiny):
    base = make(project.folder, base=tiny, env={"NCCL_VERSION": "base"})
    script = "echo ${{ NCCL_VERSION }} $MODE > /a"
    project.recipe(base=base, vars={"NCCL_VERSION": "own"}, args={"MODE": "slow"}, steps=[{"run": script}])
    [result] = project.run("build", "app", "--build-arg", "MODE=fast", "--json").json
    assert inside(result["image"], "cat", "/a") == "own fast\n"
    assert "Did you mean 'MODE'?" in project.run("build", "app", "--build-arg", "MODEL=a", code=2).err
    project.recipe(base=base, args={"NCCL_VERSION": "own"})
    assert "would win over the build argument" in project.run("build", "app", code=2).err


def test_too_many_layers_are_refused_before_the_build(project, tiny):
    ran = project.run("build", project.recipe(base=tiny, steps=[{"run": "true"}] * 124), code=2)
    assert "Docker allows 125" in ran.err
    assert "[1/" not in ran.err


def test_a_step_for_another_cpu_does_not_run(project, engine, tiny):
    other = "arm64" if engine.arch == "amd64" else "amd64"
    steps = [{"run": f"touch /tmp/{arch}", "arch": arch} for arch in (engine.arch, other)]
    steps += [{"file": {"from": "recipe.yaml", "to": "/tmp/"}, "arch": other}]
    [result] = project.run("build", project.recipe(base=tiny, steps=steps), "--json").json
    assert inside(result["image"], "ls", "/tmp").split() == [engine.arch]


def test_one_failure_among_many_stops_only_what_is_built_on_it(project, engine, tiny, builder):
    good, child, bad, orphan = (unique() for _ in range(4))
    project.recipe(name=good, base=tiny, steps=[{"run": f"echo {good} > /a"}])
    project.recipe(name=child, base=f"imgkit/{good}", checks=[{"command": f"grep {good} /a"}])
    project.recipe(name=bad, base=tiny, steps=[{"run": "false"}])
    project.recipe(name=orphan, base=f"imgkit/{bad}")
    ran = project.run("build", "--all", "--jobs", "3", "--report", "all.json", code=4)
    assert {line.split()[1]: line.split()[0] for line in ran.out.splitlines()} == {
        good: "verified",
        child: "verified",
        bad: "failed",
        orphan: "failed",
    }
    assert {report["target"] for report in json.loads(Path("all.json").read_text())} == {good, child}
    assert f"since its base {bad} failed" in ran.err


def test_tag_and_no_verify(project, engine, tiny):
    name = project.recipe(name=unique(), base=tiny, checks=[{"command": "false"}])
    assert "not verified" in project.run("build", name, "--no-verify", "--tag", f"imgkit/{name}:mine").out
    assert engine.find(f"imgkit/{name}:mine")
    assert not tagged(engine, name)


@pytest.mark.parametrize("ci", ["", "true"])
def test_progress_is_live_on_a_terminal_and_plain_in_ci(project, tiny, ci):
    project.recipe(base=tiny, steps=[{"run": f"printf '\\033]0;{unique()}\\007'; sleep 0.4", "name": "wait"}])
    screen, terminal = pty.openpty()
    child = project.start("build", "app", stderr=terminal, env={"CI": ci, "TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with pytest.raises(OSError, match="Input/output"):
        while True:
            shown += os.read(screen, 1 << 16)
    os.close(screen)
    assert child.wait() == 0
    assert b"wait" in shown
    assert (b"\x1b[" in shown, b"\x1b]0;" in shown) == (not ci, False)


def test_the_api_version_is_the_engines_own(engine):
    assert engine.api.api_version == docker("version", "--format", "{{.Server.APIVersion}}").strip()


def test_no_engine_exits_3(project):
    ran = project.run("build", project.recipe(base="x"), env={"DOCKER_HOST": f"unix://{project.folder}/none"}, code=3)
    assert "no container engine answers" in ran.err


def test_two_runs_at_once_both_succeed(project, engine, tiny, builder):
    name = project.recipe(name=unique(), base=tiny, steps=[{"run": f"sleep 1 # {unique()}"}], checks=[{"file": "/bin"}])
    both = [project.start("build", name, "--json", "--report", "report.json") for _ in range(2)]
    images = {finish(child, 0).json[0]["image"] for child in both}
    assert tagged(engine, name).id in images
    assert results(json.loads(Path("report.json").read_text()))["file /bin"]["status"] == "passed"


@pytest.mark.parametrize(
    ("image", "user"), [("tiny", "nobody-here"), ("python", "nobody-here"), ("python", "root:none")]
)
def test_a_user_that_does_not_exist_fails_the_verification(project, request, image, user):
    [result] = project.run(
        "build", project.recipe(base=request.getfixturevalue(image), user=user), "--json", code=1
    ).json
    assert (result["tags"], result["report"]["passed"]) == ([], False)
    assert user.rpartition(":")[2] in result["report"]["results"][0]["comparisons"][0]["observed"]


def test_a_tag_that_moves_to_another_configuration_says_so(project, tiny):
    def notes(edit, *flags):
        project.recipe(name=name, base=tiny, vars={"mode": "a"}, env={"MODE": "${{ mode }}", "EDIT": edit})
        return [line for line in project.run("build", name, *flags).err.splitlines() if "moves from" in line]

    name = unique()
    assert notes("1") == notes("2") == []
    [note] = notes("2", "--set", "mode=b")
    assert f"imgkit/{name}:latest moves from an image built with the recipe's defaults to one with --set mode=b" in note
    assert notes("3", "--set", "mode=b") == []


@pytest.mark.store
def test_progress_counts_every_step_in_order_whether_it_is_cached_or_only_a_setting(project, tiny):
    steps = [{"run": "echo 1"}, {"env": {"A": "1"}}, {"run": "echo 2"}, {"run": "echo 3"}]
    name = unique()
    for command in ("true", "false"):
        project.recipe(name=name, base=tiny, steps=steps, cmd=[command])
        counted = re.findall(r": \[(\d+)/(\d+)\]", project.run("build", name, "--no-verify").err)
        assert [int(number) for number, _ in counted] == list(range(1, int(counted[0][1]) + 1))
