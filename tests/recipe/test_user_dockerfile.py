"""What imgkit reads of a user's Dockerfile, and what it renders from one."""

import textwrap
from pathlib import Path

import pytest
from support.project import snapshot

from imgkit import api
from imgkit.dockerfile.input_hash import input_hash
from imgkit.dockerfile.renderer import render
from imgkit.recipe.dockerfile.parser import expand
from imgkit.recipe.pins import Pins
from imgkit.util.errors import UsageError

DIGEST = "sha256:" + "a" * 64
STAGES = """
    ARG VERSION=1
    ARG BASE=registry.test/base:${VERSION}
    FROM registry.test/unused:1 AS docs
    COPY docs /docs
    FROM registry.test/compiler:1 AS Build
    COPY src /src
    FROM $BASE AS runtime
    COPY --from=1 /src /src
    COPY --from=registry.test/tools:1 /uv /bin/
    RUN --mount=type=bind,from=registry.test/data:1,target=/data true
    FROM runtime AS debug
"""
BY_CPU = """
    FROM registry.test/intel:1 AS base-amd64
    FROM registry.test/arm:1 AS base-arm64
    LABEL org.opencontainers.image.title=arm
    FROM base-${TARGETARCH}
"""


def own(project, text, keys=None, **more):
    project.write("Dockerfile", text)
    return project.load(dockerfile={"path": "../../Dockerfile", **(keys or {})}, **more)


def images(recipe):
    return [name.removeprefix("registry.test/") for name in recipe.bases]


def sources(recipe):
    return [source.path for source in recipe.build_context.sources]


def test_the_bases_are_the_images_that_the_target_starts_from_copies_from_or_mounts(project):
    recipe = own(project, STAGES)
    assert images(recipe) == ["base:1", "compiler:1", "data:1", "tools:1"]
    assert (recipe.base, sources(recipe)) == ("registry.test/base:1", ["src"])
    assert images(own(project, STAGES, {"target": "BUILD"})) == ["compiler:1"]


def test_a_stage_that_only_a_step_copies_from_is_built_too(project):
    recipe = own(project, STAGES, steps=[{"copy": {"stage": "docs", "from": "/docs", "to": "/docs"}}])
    assert "unused:1" in images(recipe)
    assert sources(recipe) == ["docs", "src"]


def test_arguments_choose_the_base_and_become_the_defaults_of_the_rendered_file(project):
    recipe = own(project, STAGES, {"args": {"VERSION": "${{ cuda }}"}}, vars={"cuda": "13.0"})
    assert recipe.base == "registry.test/base:13.0"
    assert {'ARG VERSION="13.0"', "FROM registry.test/base:13.0 AS runtime"} <= set(render(recipe).text.split("\n"))
    assert recipe.on(None, {"VERSION": "2"}).base == "registry.test/base:2"


def test_each_cell_of_a_matrix_has_its_own_arguments(project):
    project.write("Dockerfile", STAGES)
    project.recipe(dockerfile={"path": "../../Dockerfile", "args": {"VERSION": "${{ v }}"}}, matrix={"v": ["7", "8"]})
    assert [each.base for each in api.load_many(["app"])] == ["registry.test/base:7", "registry.test/base:8"]


def test_another_base_takes_the_place_of_the_image_under_the_target(project):
    own(project, "FROM a:1 AS make\nFROM b:1 AS tools\nFROM a:1\nCOPY --from=make /a /a\nCOPY --from=tools /b /b\n")
    assert api.load("app", base="c:1").bases == ["b:1", "c:1"]


def test_a_recipe_in_another_folder_can_extend_one_with_a_dockerfile(project):
    own(project, STAGES)
    project.write("deep/er/child/recipe.yaml", "extends: app\nsteps: [{run: 'true'}]\n")
    assert sources(api.load("deep/er/child")) == ["src"]


def test_every_image_is_pinned_and_a_stages_number_becomes_its_name(project):
    recipe = own(project, STAGES)
    text = render(recipe, Pins(dict.fromkeys(recipe.bases, DIGEST))).text
    assert [text.count(f"{name}@{DIGEST}") for name in recipe.bases] == [1, 1, 1, 1]
    assert "COPY --from=build /src /src\n" in text
    assert "unused" not in text


@pytest.mark.parametrize(
    ("word", "value"),
    [
        ("a:$V-${V}x", "a:1.2.3-1.2.3x"),
        ("${NONE:-d}${EMPTY:-e}${EMPTY-f}${NONE-g}", "deg"),
        ("${V:+a}${EMPTY:+b}${EMPTY+c}${NONE+d}", "ac"),
        ("${NONE:-${V}}", "1.2.3"),
        ("${V%.*} ${V%%.*} ${V#*.} ${V##*.}", "1.2 1 2.3 3"),
        ("${V/./-} ${V//./}", "1-2.3 123"),
        (r"""'$V' "$V" \$V""", "$V 1.2.3 $V"),
    ],
)
def test_variables_expand_as_in_the_builder(word, value):
    assert expand(word, {"V": "1.2.3", "EMPTY": ""}.get) == value


def test_a_heredoc_is_kept_as_it_is_and_holds_no_instruction(project):
    body = (
        "RUN <<-A cat > /a && <<'B' cat > /b\n\tFROM b:1\n\n\tA\nCOPY x y \\\n# kept\nB\nCOPY <<EOF /c\nUSER 5\nEOF\n"
    )
    recipe = own(project, f"FROM a:1\n{body}RUN echo $((1 << 2)) '<<EOF'\nCOPY real /\n".encode())
    assert (recipe.bases, sources(recipe), recipe.own.user) == (["a:1"], ["real"], None)
    rendered = render(recipe)
    assert body in rendered.text
    assert [each.keyword for each in rendered.instructions] == ["FROM", "RUN", "COPY", "RUN", "COPY", "FROM", "LABEL"]


@pytest.mark.parametrize(
    ("instruction", "taken"),
    [
        ("COPY --chown=1:1 ./a/ b*.txt /to/", ["a", "b*.txt"]),
        ('COPY ["a b", "/to"]', ["a b"]),
        ("COPY a \\\n# a comment\n\n  b /to/", ["a", "b"]),
        ("COPY ../../etc /to", ["etc"]),
        ("COPY needs/${KIND}.txt $ANY /to/", ["needs/*", "*"]),
        ("ADD https://host.test/a git@host.test:a.git a.tar /to/", ["a.tar"]),
        ("RUN --mount=source=a,target=/a --mount=type=cache,target=/c --mount=target=/all true", ["a", "."]),
        ("ONBUILD COPY ./ vllm/\nFROM first", ["."]),
    ],
)
def test_only_what_an_instruction_can_read_is_in_the_context(project, instruction, taken):
    assert sources(own(project, f"FROM a:1 AS first\n{instruction}\n")) == taken


@pytest.mark.parametrize(
    ("text", "user"),
    [
        ("FROM a:1\n", None),
        ("FROM a:1 AS a\nUSER app\nFROM a\n", "app"),
        ("FROM a:1 AS a\nUSER app\nFROM a:1\nCOPY --from=a /a /a\n", None),
        ("ARG ID=7\nFROM a:1\nARG ID\nENV GROUP=8\nUSER $ID:${GROUP}\n", "7:8"),
        ("FROM a:1 AS a\nONBUILD USER later\nUSER sooner\nFROM a\n", "later"),
    ],
)
def test_after_its_steps_the_image_goes_back_to_the_dockerfiles_user(project, text, user):
    assert own(project, text, steps=[{"run": "true"}]).user == user


def test_the_input_changes_with_what_is_built_and_with_nothing_else(project):
    project.write("src/a", "one")
    first = input_hash(own(project, STAGES))
    project.write("docs/a", "unused")
    assert input_hash(own(project, STAGES.replace("COPY docs", "# Now with more.\n    ADD docs"))) == first
    assert input_hash(own(project, STAGES.replace("/bin/", "/sbin/"))) != first
    assert input_hash(own(project, STAGES, {"target": "runtime"})) != first
    project.write("src/a", "two")
    assert input_hash(own(project, STAGES)) != first


@pytest.mark.parametrize(("arch", "base"), [("amd64", "intel:1"), ("arm64", "arm:1")])
def test_a_build_takes_only_its_cpus_stages_and_still_has_the_recipes_input(project, arch, base):
    recipe = own(project, BY_CPU)
    built = recipe.on((arch, arch), {})
    assert (images(recipe), images(built)) == (["arm:1", "intel:1"], [base])
    assert render(built).input == input_hash(recipe)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip("\n"),
        lambda text: text.replace("\n", " \t\n"),
        lambda text: text.replace("\n", "\n\n  "),
        lambda text: text.replace("COPY ", "copy\t").replace("FROM ", "from  "),
        lambda text: text.replace("COPY ", "COPY\\\n "),
        lambda text: text.rstrip("\n") + " \\\n",
        lambda text: text.rstrip("\n") + " \\\n\n# The end.",
    ],
)
def test_a_dockerfile_means_the_same_however_it_was_saved(project, saved):
    text = textwrap.dedent(STAGES).lstrip() + "USER 5\n"
    plain, other = own(project, text), own(project, saved(text).encode())
    assert (other.bases, sources(other), other.own.user) == (plain.bases, ["src"], "5")
    # The line that imgkit adds below must not become part of the last instruction.
    project.write("Dockerfile", render(other).text)
    again = project.load(dockerfile="../../Dockerfile").own
    assert [block.name for block in again.blocks] == ["build", "runtime", "debug", "imgkit-final"]


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("RUN true\n", {}, "Dockerfile: it has no FROM"),
        ("FROM a:1 b\n", {}, "Dockerfile:1: FROM takes an image"),
        ("FROM a:1 AS a\nFROM b:1 AS A\n", {}, "Dockerfile:2: another stage is named 'a'"),
        ("ARG BASE\nFROM $BASE\n", {}, "Dockerfile:2: .*\nGive its build arguments under `args`"),
        ("FROM a:1 AS runtime\n", {"target": "runtim"}, "has no stage 'runtim'\n.*runtime"),
        ("FROM a:1\nARG CUDA\n", {"args": {"CUDAA": "1"}}, "has no ARG CUDAA\n.*CUDA"),
        ("FROM a:1\n", {"context": "../../Dockerfile"}, "is not a folder"),
        ("FROM a:1\n", {"context": "../../.."}, "is not inside"),
        ("FROM a:1\n", {"path": "Dockerfile"}, "cannot read recipes/app/Dockerfile"),
        ("# escape=`\nFROM a:1\n", {}, "another `escape`"),
        ("FROM a:1\n".encode("utf-16"), {}, "Dockerfile:1: this is not UTF-8"),
        ("FROM a:1\nONBUILD RUN true\n", {}, "Dockerfile:2: the target has an ONBUILD"),
        ("FROM a:1 AS a\nONBUILD COPY --from=b:1 /a /a\nFROM a\n", {}, "Dockerfile:2: .*`from` in an ONBUILD"),
        ("FROM a:1\nUSER $OF_THE_BASE\n", {}, "depends on a variable of its base"),
    ],
)
def test_what_cannot_be_built_is_refused_with_its_cause(project, text, keys, message):
    with pytest.raises(UsageError, match=message):
        own(project, text, keys, steps=[{"run": "true"}])


def test_a_build_argument_may_not_bring_in_a_stage_that_no_lock_knows(project):
    recipe = own(project, "ARG KIND=a\nFROM a:1 AS a\nFROM b:1 AS b\nFROM $KIND\n")
    with pytest.raises(UsageError, match="needs stage 'b'"):
        recipe.on(None, {"KIND": "b"})


def test_a_dockerfiles_own_ignore_file_wins_and_is_copied_beside_the_rendered_one(project):
    project.write(".dockerignore", "src/b\n")
    project.write("Dockerfile.dockerignore", "src/a\n")
    project.write("src/b", "one")
    first = input_hash(recipe := own(project, STAGES))
    project.write("src/a", "left out")
    assert input_hash(recipe) == first
    project.write("src/b", "two")
    assert input_hash(recipe) != first
    project.run("render", "app")
    assert Path("images/app/Dockerfile.dockerignore").read_text().endswith("\nsrc/a\n")


def test_lint_says_when_the_recipe_is_part_of_its_own_context(project):
    def rules():
        return [each.kind for each in api.lint([own(project, "FROM a:1\nCOPY . /app\n", checks=[{"file": "/app"}])])]

    assert rules() == ["recipe-in-context"]
    project.write(".dockerignore", "recipes\n")
    assert rules() == ["recipe-in-context"]
    project.write(".dockerignore", "recipes\nimages\n")
    assert rules() == []


def test_a_recipe_with_only_checks_needs_no_base_and_is_left_out_of_builds(project):
    assert project.load(checks=[{"file": "/a"}]).only_checks
    project.recipe(name="other", base="a:1")
    assert [each["target"] for each in project.run("render", "--all", "--json").json] == ["other"]
    assert "has only checks" in project.run("render", "app", code=2).err
    assert api.lint([api.load("app")]) == []
    with pytest.raises(UsageError, match="needs 'base'"):
        project.load(checks=[{"file": "/a"}], steps=[{"run": "true"}])


@pytest.mark.parametrize(
    ("file", "copied", "context"),
    [("docker/Dockerfile", ".", "."), ("api/Dockerfile", ".", "api"), ("api/Dockerfile", "api/main.py", ".")],
)
def test_init_finds_the_context(project, file, copied, context):
    project.write("api/main.py", "")
    project.write(file, f"FROM a:1\nCOPY {copied} /app\n")
    api.init("app", dockerfile=file, build=False)
    assert api.load("app").context_from_project == context


def test_init_keeps_the_target_the_arguments_and_the_secrets(project):
    project.write("Dockerfile", "FROM a:1 AS a\nARG V\nRUN --mount=type=secret,id=HF_TOKEN true\nFROM b:1\n")
    project.run("init", "app", "--dockerfile", "Dockerfile", "--no-build", "--target", "a", "--build-arg", "V=1.10 #'x")
    recipe = api.load("app")
    assert (recipe.bases, recipe.own.args, recipe.secret_ids) == (["a:1"], {"V": "1.10 #'x"}, {"HF_TOKEN": "hf_token"})


def test_an_init_that_fails_leaves_nothing_and_speaks_of_its_own_flags(project):
    project.write("Dockerfile", "ARG BASE\nFROM $BASE\n")
    before = snapshot(project.folder)
    assert "--build-arg" in project.run("init", "app", "--dockerfile", "Dockerfile", "--no-build", code=2).err
    flags = ("--dockerfile", "Dockerfile", "--no-build", "--build-arg", "BASE=a:1", "--target", "b")
    assert "recipe.yaml" not in project.run("init", "app", *flags, code=2).err
    assert snapshot(project.folder) == before
