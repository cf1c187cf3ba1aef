"""A user's Dockerfile, built and combined with the rest of imgkit."""

import json
import os
import shlex
from pathlib import Path

import pytest
from support.images import docker, inside, make, unique
from support.index import wheel

from imgkit import api

PIP = "pip install -q --break-system-packages --no-index"
CHECKED = {"checks": [{"command": "true"}]}


def own(project, text, keys=None, **more):
    project.write("Dockerfile", text)
    return project.recipe(name=unique(), dockerfile={"path": "../../Dockerfile", **(keys or {})}, **more)


def build(name, **options):
    return api.build([api.load(name)], api.BuildOptions(**{"tags": (), **options}))[0]


def built(name, **options):
    result = build(name, **options)
    assert not result.error, result.error
    return result


def config(image):
    settings = json.loads(docker("inspect", "--format", "{{json .Config}}", image))
    return {name: settings.get(name) for name in ("User", "Env", "Cmd", "Entrypoint", "WorkingDir", "ExposedPorts")}


def piped(project, *arguments, text):
    with project.write("../input", text).open() as commands:
        return project.run(*arguments, stdin=commands).out


@pytest.mark.store
@pytest.mark.slow
def test_the_image_is_the_one_that_docker_build_gives(project, tiny, builder):
    project.write("src/a.txt", "a\n")
    project.write("src/b.o", "left out\n")
    project.write(".dockerignore", "**/*.o\n")
    text = f"""
        ARG BASE=none
        from ${{BASE}} as Fetch
        ONBUILD COPY src/ /out/
        FROM fetch
        ARG WORD=default
        RUN echo "$WORD one\\
          two" \\
        # A comment, and an empty line.

          > /out/made
        FROM {tiny}
        COPY --from=1 /out /app
        COPY --from={tiny} \\
          /bin/true /app/
        ENV A="b c" PATH=/app:$PATH
        WORKDIR /app
        USER 7:8
        EXPOSE 80
        ENTRYPOINT ["/bin/cat"]
        CMD ["made"] \\
    """
    arguments = {"BASE": tiny, "WORD": """it's "$x" \\"""}
    ours = built(name := own(project, text, {"args": arguments}), verify=False).image
    project.write("rendered", api.render(api.load(name)))
    look = ("sh", "-c", "ls; cat made")
    assert inside(ours, *look) == """a.txt\nmade\ntrue\nit's "$x" \\ one  two\n"""
    for flags in ([f"--build-arg={key}={value}" for key, value in arguments.items()], ["--file=rendered"]):
        theirs = docker("build", "-q", *flags, "--network=none", ".", env=os.environ | {"DOCKER_BUILDKIT": "0"}).strip()
        assert (inside(theirs, *look), config(theirs)) == (inside(ours, *look), config(ours))


def test_heredocs_and_mounts_work_and_a_secret_stays_out_of_the_log(project, tiny, monkeypatch):
    project.write("lent", "lent\n")
    monkeypatch.setenv("TOKEN", "open-sesame-1234")
    text = f"""
        # syntax=docker/dockerfile:1
        FROM {tiny}
        COPY <<EOF /a
        FROM {tiny}

        # kept
        EOF
        RUN --mount=source=lent,target=/lent --mount=type=cache,target=/cache \\
            --mount=from={tiny},target=/other --mount=type=secret,id=HF_TOKEN <<EOF
        cat /lent >> /a; ls /other/bin/sh >> /a
        cat /run/secrets/HF_TOKEN; wc -c < /run/secrets/HF_TOKEN >> /a; : {unique()}
        EOF
    """
    result = built(own(project, text, secrets={"hf_token": {"env": "TOKEN"}}), verify=False)
    assert inside(result.image, "cat", "/a") == f"FROM {tiny}\n\n# kept\nlent\n/other/bin/sh\n16\n"
    assert "sesame" not in Path(result.log).read_text()


@pytest.mark.slow
def test_a_failed_instruction_is_named_by_its_line_and_a_shell_opens_before_it(project, tiny, builder):
    text = f"""
        FROM {tiny} AS first
        ONBUILD RUN touch /triggered
        FROM first AS make-amd64
        ARG LEVEL=1
        WORKDIR /tmp
        RUN echo above > made
        USER 7
        RUN echo no compiler; test -e /missing
        RUN touch below
        FROM first AS make-arm64
        RUN true
        FROM make-$TARGETARCH AS make
        FROM {tiny}
        COPY --from=make /tmp/made /
    """
    name = own(project, text.replace("$TARGETARCH", "amd64") if builder == "classic" else text)
    failed = project.run("build", name, "--build-arg", "LEVEL=2", code=4).err
    assert "Dockerfile:8: step 'RUN echo no compiler; test -e /missing' failed" in failed
    command = shlex.split(failed.partition("To open a shell before that step: imgkit ")[2].splitlines()[0])
    assert piped(project, *command, text="echo $LEVEL $(id -u) $(ls) $(cat made)") == "2 7 made above\n"
    assert piped(project, "shell", name, text="echo $LEVEL $(id -u)") == "1 7\n"


@pytest.mark.slow
def test_steps_run_as_root_on_top_and_the_image_keeps_its_user_and_command(project, python):
    project.write("app/tool.py", "LIMIT = 1\nprint(LIMIT)\n")
    text = f"""
        FROM {python} AS final
        SHELL ["/bin/bash", "-euo", "pipefail", "-c"]
        COPY app /app
        USER 1000
        CMD ["python3", "/app/tool.py"]
    """
    patch = {"name": "limit", "root": "/app", "file": "tool.py", "find": "LIMIT = 1", "replace": "LIMIT = 2"}
    steps = [{"patch": patch}, {"copy": {"local": "../../app/tool.py", "to": "/unpatched"}}, {"run": "id -u > /by"}]
    name = own(project, text, steps=steps, checks=[{"command": {"run": "cat /by; id -u", "stdout": "^0\n1000"}}])
    result = built(name)
    assert docker("run", "--rm", "--network=none", result.image) == "2\n"
    assert "patch limit" in [each.name for each in result.report.having("passed")]
    assert piped(project, "shell", name, "--at", "limit", text="python3 /app/tool.py") == "1\n"
    assert piped(project, "shell", name, text="python3 /app/tool.py") == "2\n"
    project.write("app/tool.py", "OTHER = 1\n")
    assert "patch limit failed" in build(name).error


@pytest.fixture(scope="module")
def vendors(python, workshop):
    """A base with a vendor's build of one package, and other wheels in /wheels."""
    wheels = (wheel("vendor", "1.0+rocm"), wheel("vendor", "2.0"), wheel("web", "1.0"), wheel("web", "2.0"))
    steps = [{"file": {"from": "wheels", "to": "/wheels"}}, {"run": f"{PIP} -f /wheels vendor==1.0+rocm"}]
    return make(workshop, base=python, steps=steps, files={f"wheels/{file}": data for file, data in wheels})


@pytest.mark.parametrize(
    ("instructions", "step", "fault"),
    [
        (f"RUN {PIP} -f /wheels web==1.0\nUSER 1000", "", ""),
        (f"RUN {PIP} -f /wheels vendor==2.0", "", "step 'the Dockerfile' changed a held package: vendor went from"),
        (f"RUN {PIP} -f /wheels --target /o vendor==2.0\nENV PYTHONPATH=/o", "", "vendor went from 1.0+rocm to 2.0"),
        (
            f"RUN {PIP} -f /wheels web==1.0\nUSER 1000",
            f"{PIP} -f /wheels web==2.0",
            "keeps the installer to vendor==1.0+rocm, web==1.0",
        ),
    ],
    ids=["kept", "replaced", "hidden", "replaced by a step"],
)
def test_hold_covers_the_dockerfile_and_what_it_installed(project, vendors, instructions, step, fault):
    steps = [{"run": step}] if step else []
    result = build(own(project, f"FROM {vendors}\n{instructions}\n", hold=["vendor", "web"], steps=steps, **CHECKED))
    assert fault in result.error
    assert result.exit_code == (4 if fault else 0), result.error


@pytest.mark.slow
def test_a_fault_that_the_dockerfile_causes_fails_the_image_and_one_of_its_base_does_not(project, python):
    breaks = (
        "echo 'int f(){}' | gcc -shared -xc - -o /libgone.so && echo 'int f(); int PyInit_broken(){return f();}'"
        " | gcc -shared -xc - -L/ -lgone -o $(python3 -c 'import site; print(site.getsitepackages()[0])')/broken.so"
        " && rm /libgone.so"
    )
    caused = build(own(project, f"FROM {python}\nRUN {breaks}\n", **CHECKED))
    assert [each.kind for each in caused.report.findings if each.verdict == "failed"] == ["missing-library"]
    base = make(project.folder, base=python, steps=[{"run": breaks}])
    inherited = built(own(project, f"FROM {base}\nRUN true\n", **CHECKED))
    assert "missing-library" in [each.kind for each in inherited.report.findings]


@pytest.mark.store
def test_a_lock_holds_every_image_and_plan_follows_them_and_the_files(project, tiny, registry):
    def publish(word):
        return registry.publish(make(project.folder.parent, base=tiny, steps=[{"run": f"echo {word} > /w"}]), "tools:1")

    def reasons(**options):
        [decision] = api.plan([api.load(name)], registry.host, **options)
        assert not decision.error, decision.error
        return [" ".join(each.split()[:4]) for each in decision.reasons]

    base, tools = registry.publish(tiny, "base:1"), publish("old")
    project.write("src/a", "one")
    text = f"""
        ARG VERSION=1
        FROM {registry.host}/base:$VERSION AS base-amd64
        FROM base-amd64 AS base-arm64
        FROM base-$TARGETARCH
        COPY --from={tools} /w /w
        COPY src /src
    """
    name = own(project, text, **CHECKED)
    written = Path("Dockerfile").read_text()
    assert {each.name for each in api.lock([api.load(name)])} == {base, tools}
    [night] = api.nightly([api.load(name)], registry.host, locked=True)
    assert not night.error, night.error
    project.write("unrelated", "")
    assert reasons() == []

    publish("new")
    assert (reasons(), reasons(locked=True)) == ([f"the base {tools} moved"], [])
    project.write("src/a", "two")
    assert reasons(locked=True) == ["the recipe or one"]
    assert inside(built(name).image, "cat", "/w", "/src/a") == "old\ntwo"
    assert Path("Dockerfile").read_text() == written
    project.write("Dockerfile", written.replace("VERSION=1", "VERSION=2"))
    assert f"it lacks {registry.host}/base:2" in project.run("build", name, code=2).err


@pytest.mark.slow
def test_the_packages_of_steps_on_top_are_locked_in_each_cell(project, python, package_index):
    package_index.publish("web", "1.0", "core")
    package_index.publish("core", "1.0")
    project.write("needs/a.txt", "core\n")
    project.write("needs/b.txt", "web\n")
    text = f"FROM {python}\nARG KIND\nCOPY needs/$KIND.txt /needs.txt\nUSER 1000\n"
    steps = [{"pip": {"requirements": ["/needs.txt"]}}]
    keys = {"steps": steps, "matrix": {"kind": ["a", "b"]}, "hold": ["core"]}
    name = own(project, text, {"args": {"KIND": "${{ kind }}"}}, **keys, **CHECKED)
    pinned = api.lock(api.load_many([name]), packages=True)
    assert [(each.target[-1], each.name, each.error) for each in pinned] == [
        ("a", "core", ""),
        ("b", "core", ""),
        ("b", "web", ""),
    ]
    package_index.publish("core", "2.0")
    image = built(f"{name}:b").image
    assert inside(image, "python3", "-c", "import core, os; print(core.VERSION, os.getuid())") == "1.0 1000\n"
