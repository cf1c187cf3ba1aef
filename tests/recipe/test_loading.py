import re

import pytest

from imgkit import api
from imgkit.util.errors import UsageError
from imgkit.verify.fingerprint import checks_hash

CLEAN = """\
description: 推理镜像
vars: {version: 7.20}
base: example/base:${{ version }}
steps:
  - run: |
      echo one
      echo 二
checks:
  - command: "true"
"""


@pytest.mark.parametrize("text", ["7.20", "3.10", "0123456", "1234e56", "no", "on", "null", "~", "1_000", "2024-01-02"])
def test_a_scalar_keeps_the_text_as_typed(project, text):
    recipe = project.load(f"base: x\nvars:\n  v: {text}\nlabels:\n  a: {text}\n  b: ${{{{ v }}}}\n")
    assert recipe.settings.labels == {"a": text, "b": text}


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("base: x\nbase: y", 2, "given twice; the first is on line 1"),
        ("base: x\nstesp: []", 2, "Did you mean 'steps'?"),
        ("base: x\nsteps:\n  - pipp: [six]", 3, "Did you mean 'pip'?"),
        ("base: x\nsteps:\n  - pip:\n      packages: [six]\n      no_dep: true", 5, "Did you mean 'no_deps'?"),
        ("base: x\nsteps:\n  - pip: [six]\n    no_deps: true", 4, "Indent it"),
        ("base: x\nsteps:\n  - pip: [six]\n    apt: [git]", 3, "exactly one kind"),
        ("base: x\nsteps:\n  - pip: [--pre]", 3, "starts like an option"),
        ("base: x\nsteps:\n  - run: a\n    only: [rehersal]\nvariants: {rehearsal: {}}", 4, "mean 'rehearsal'?"),
        ("vars: {rocm: 7}\nbase: x:${{ rcom }}", 2, "Did you mean 'rocm'?"),
        ("base: x\nvars:\n  a: ${{ b }}\n  b: ${{ a }}", 4, "a -> b -> a"),
        ("base: x\nenv:\n  A: |\n    one\n    two", 3, "cannot hold a newline"),
        ('base: x\nlabels:\n  a: "one\\ntwo"', 3, "cannot hold a newline"),
        ("base: x\nenv: {A: '${B/c/d}'}", 2, "no expansion that Docker knows"),
        ("base: x\nplatform: rcom", 2, "Did you mean 'rocm'?"),
        ("base: x\n\tsteps: []", 2, "not tabs"),
        ("base: Example/Base", 1, "lower case"),
        ("description: none", 1, "needs 'base'"),
        ("format: 2\nbase: x", 1, "Upgrade imgkit"),
        ("base: x\n---\nbase: y", 3, "a second YAML document"),
        ("base: x\ncmd: serve --port 80", 2, "one argument an item"),
        ("base: x\nsteps:\n  - source: {url: 'http://example.com/a', into: /a}", 3, "needs 'sha256'"),
        ("base: x\nsteps:\n  - source: {git: u, commit: abc123, into: /a}", 3, "a full commit hash"),
        ("base: x\nsteps:\n  - dist_info: {name: a, version: dev, path: /a}", 3, "not a PEP 440 version"),
        ("base: x\nsteps:\n  - patch: {name: a, root: /a, file: ../b, find: c, replace: d}", 3, "without '..'"),
        ("base: x\nsteps:\n  - patch: {name: a, root: /a, file: b, find: c, replace: c}", 3, "change nothing"),
        ("base: x\nsteps:\n  - file: {from: ../../../etc/passwd, to: /a}", 3, "is outside"),
        ("base: x\nsteps:\n  - file: {from: recipe.yml, to: /a}", 3, "Did you mean 'recipe.yaml'?"),
        ("base: x\nsteps:\n  - copy: {stage: build, from: /a, to: /a}", 3, "no earlier stage"),
        ("base: x\nstages:\n  idle: {}", 3, "nothing uses stage 'idle'"),
        ("base: x\nsteps:\n  - run: a\n    secrets: [token]", 3, "no secret is named 'token'"),
        ("base: x\nchecks:\n  - command: {run: a, stdout: '('}", 3, "not a regular expression"),
        ("base: x\nchecks:\n  - collective: ncll", 3, "Did you mean 'nccl'?"),
        ("base: x\nchecks:\n  - package: {name: six, version: '>>1'}", 3, "Write it like"),
        ("base: x\nchecks:\n  - {file: /a, name: n}\n  - {file: /b, name: n}", 4, "another check is named 'n'"),
        ("base: x\nvariants:\n  b:\n    steps: []", 4, "only: [b]"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(project, text, line, said):
    with pytest.raises(UsageError) as raised:
        project.load(text)
    assert str(raised.value).startswith(f"recipes/app/recipe.yaml:{line}: ")
    assert said in str(raised.value)


def test_a_bad_recipe_exits_2(project):
    ran = project.run("render", project.recipe("base: x\nstesp: []"), code=2)
    assert (ran.out, ran.err.splitlines()[-1]) == ("", "Did you mean 'steps'?")


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(CLEAN.encode("utf-8-sig"), id="BOM"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode(), id="CRLF"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode("utf-16"), id="UTF-16"),
        pytest.param(("\ufeff" + CLEAN).encode("utf-16-be"), id="UTF-16 big-endian"),
        pytest.param(CLEAN.rstrip().encode(), id="no final newline"),
        pytest.param(("# 注释\n\n---\n" + CLEAN + "\n...\n").encode(), id="comments and markers"),
    ],
)
def test_a_recipe_as_people_save_it_renders_the_same(project, saved):
    assert api.render(project.load(saved)) == api.render(project.load(CLEAN))


def test_a_legacy_encoding_is_named(project):
    with pytest.raises(UsageError, match="Save the file as UTF-8"):
        project.load(CLEAN.encode("gbk"))


def test_yml_and_paths_name_a_recipe(project):
    path = project.write("elsewhere/app/recipe.yml", CLEAN + "variants: {small: {}}")
    assert api.load(path).name == api.load(path.parent).name == "app"
    assert api.load(f"{path}:small").target == "app:small"


def test_any_locale_gives_the_same_bytes(project):
    project.recipe(CLEAN)
    plain = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert project.run("render", "app", "--stdout", env=plain).out == api.render(api.load("app"))
    assert "app" in project.run("list", env=plain).out


def test_anchors_and_merge_keys(project):
    recipe = project.load("""
        base: x
        x-edit: &edit {root: /src, file: a.c, find: one, replace: two}
        steps:
          - patch: {<<: *edit, name: first}
          - patch: {<<: *edit, name: second, replace: three}
    """)
    assert [(patch.name, patch.find, patch.replace) for patch in recipe.patches] == [
        ("first", "one", "two"),
        ("second", "one", "three"),
    ]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (b"#!/bin/sh\r\necho\r\n", "CRLF line endings"),
        (b"\xef\xbb\xbf#!/bin/sh\n", "byte order mark"),
        ("#!/bin/sh\n".encode("utf-16"), "UTF-16"),
        (b"echo\n", "no #! line"),
    ],
)
def test_an_entrypoint_that_cannot_start_is_refused_before_the_build(project, script, cause):
    with pytest.raises(UsageError, match=cause):
        project.load(base="x", entrypoint="start.sh", files={"start.sh": script})


def test_a_link_cannot_bring_a_host_file_into_the_image(project, tmp_path):
    (tmp_path / "private").write_text("key")
    project.recipe(base="x", steps=[{"file": {"from": "files", "to": "/a"}}], files={"files/a": "a"})
    (project.folder / "recipes/app/files/link").symlink_to(tmp_path / "private")
    with pytest.raises(UsageError, match="is outside"):
        api.load("app")


@pytest.mark.parametrize(
    "arguments",
    [
        ("--set", "index=https://me:hunter22@example.com/simple"),
        ("--set", "index=https://example.com/a?token=hunter22"),
        ("--set", "hf_token=hunter22"),
        ("--set", "index=hf_hunter22" + "a" * 30),
        ("--base", "https://me:hunter22@example.com/a"),
        ("--build-arg", "API_KEY=hunter22"),
    ],
)
def test_a_credential_is_refused_and_never_printed(project, arguments):
    project.recipe(base="x", vars={"index": "", "hf_token": ""}, args={"API_KEY": ""})
    ran = project.run("build", "app", *arguments, code=2)
    assert "credential" in ran.err
    assert "hunter22" not in ran.out + ran.err


def test_set_and_base_override_the_variant(project):
    project.recipe(CLEAN + "variants: {old: {vars: {version: 6.10}}}")
    assert api.load("app:old").base == "example/base:6.10"
    assert api.load("app:old", variables={"version": "8.0"}).base == "example/base:8.0"
    assert api.load("app:old", base="other").base == "other"
    with pytest.raises(UsageError, match="Did you mean 'version'"):
        api.load("app", variables={"verison": "1"})


def test_a_quoted_var_is_one_shell_word(project):
    recipe = project.load(base="x", vars={"a": "b; c"}, steps=[{"run": "echo ${{ a | quote }} ${{ '${{' }}"}])
    assert recipe.steps[0].action.script == "echo 'b; c' ${{"


def test_extends_adds_after_the_parent_and_drops_by_name(project):
    project.recipe(
        """
        base: x
        hold: [a, b]
        steps:
          - pip: [a]
          - patch: {name: gone, root: /src, file: a, find: a, replace: b}
          - patch: {name: kept, root: /src, file: a, find: c, replace: d}
          - {run: make, name: compile}
        checks: [{package: a, name: one}, {package: b, name: two}]
        variants: {rehearsal: {base: y}}
        """,
        name="parent",
    )
    project.recipe("""
        extends: parent
        base: z
        hold: [c]
        drop: {patches: [gone], steps: [compile], checks: [one], hold: [a]}
        steps: [pip: [six], {run: ninja, name: compile}]
        checks: [package: six]
    """)
    own = api.load("app:rehearsal")
    assert [step.action.title for step in own.steps] == ["pip a", "patch kept", "pip six", "run ninja"]
    assert [check.title for check in own.checks] == ["two", "package six"]
    assert (own.settings.hold, own.is_rehearsal, own.base, api.load("app").base) == (("b", "c"), True, "y", "z")


def test_a_drop_that_drops_nothing_is_refused(project):
    with pytest.raises(UsageError, match="Did you mean 'import-cycle'"):
        project.load(extends="rocm-vllm", drop={"patches": ["import-cylce"]})


def test_a_companys_base_and_a_built_in_recipe_combine(project):
    drop = {"patches": ["import-cycle"]}
    project.recipe(name="company", extends="rocm-vllm", base="mirror", drop=drop, steps=[{"run": "a"}, {"run": "b"}])
    project.recipe(name="team", extends="company", base="team", hold=["six"], env={"TEAM": "1"})
    own = project.load(extends="team", drop={"steps": ["run a"], "hold": ["torch"]}, steps=[{"run": "c"}])
    built_in = api.load("rocm-vllm")
    kept = [step.title for step in built_in.steps if step.title != "patch import-cycle"]
    assert [step.title for step in own.steps] == [*kept, "run b", "env TEAM", "run c"]
    assert set(own.settings.hold) == {*built_in.settings.hold, "six"} - {"torch"}
    assert (own.base, api.load("app:rehearsal").base) == ("team", api.load("rocm-vllm:rehearsal").base)


def test_a_variant_that_a_recipe_chose_stays_chosen_further_up(project):
    project.recipe(name="a", base="x", steps=[{"run": "a", "only": ["rehearsal"]}], variants={"rehearsal": {}})
    project.recipe(name="b", extends="a")
    project.recipe(name="c", extends="b:rehearsal")
    own = project.load(extends="c")
    assert (own.variants, own.is_rehearsal, len(own.steps)) == (("default",), True, 1)


def test_extends_goes_to_any_depth(project):
    project.recipe(name="r0", base="x")
    for number in range(1, 200):
        project.recipe(name=f"r{number}", extends=f"r{number - 1}", steps=[{"run": f"echo {number}"}])
    assert len(api.load("r199").steps) == 199


@pytest.mark.parametrize(("last", "cycle"), [("a", "a b a"), ("b", "b b"), ("../app", "app a b app")])
def test_a_cycle_of_extends_is_named(project, last, cycle):
    project.recipe(name="a", extends="b")
    project.recipe(name="b", extends=last)
    with pytest.raises(UsageError, match="without end") as raised:
        project.load(extends="a")
    assert re.findall(r"(\w+)/recipe.yaml", raised.value.cause) == cycle.split()


def test_lint_shows_every_error_once_and_in_order(project):
    project.recipe("""
        base: x
        descripton: a
        vars: {a: "${{ b }}"}
        user: "${{ a }}"
        expose: [http, 80, ftp]
        platform: rcom
        steps:
          - pipp: [six]
          - pip: {packages: ["${{ a }}"], no_deps: maybe}
            arch: sparc
          - file: {form: a, to: /a}
          - {run: a, only: [nothing]}
        checks:
          - package: {name: six, version: ">>1"}
        variants: {one: {}, two: {stop_signal: SIGNOPE}}
    """)
    project.recipe("base: [", name="broken")
    ran = project.run("lint", code=2)
    assert list(map(int, re.findall(r"app/recipe.yaml:(\d+): ", ran.err))) == [2, 3, 5, 5, 6, 8, 9, 10, 11, 12, 14, 15]
    assert "broken/recipe.yaml" in ran.err
    assert ran.err.endswith("\n13 errors.\n")


def test_a_misspelt_base_is_one_error(project):
    with pytest.raises(UsageError, match="Did you mean 'base'") as raised:
        project.load("bsae: x")
    assert len(raised.value.errors) == 1


def test_errors_past_the_limit_are_not_looked_for(project):
    with pytest.raises(UsageError, match="More than 50 errors") as raised:
        project.load(base="x", steps=[{f"kind{number}": "a"} for number in range(5000)])
    assert len(raised.value.errors) == 50


def test_a_local_recipe_can_extend_the_built_in_one_that_it_hides(project):
    recipe = project.load(name="rocm-vllm", extends="rocm-vllm", vars={"vllm": "0.28.0"})
    assert recipe.base.endswith(":v0.28.0")


def test_show_gives_the_resolved_recipe(project):
    shown = project.run("show", project.recipe(CLEAN), "--json").json
    assert shown == api.show(api.load("app"))
    assert shown["base"] == "example/base:7.20"
    assert re.search(r"^base: example/base:7\.20$", project.run("show", "app").out, re.MULTILINE)


def test_list_names_a_broken_recipe_and_still_lists_the_others(project):
    project.recipe(CLEAN)
    project.recipe("base: [", name="broken")
    ran = project.run("list", "--json", code=2)
    assert {"app", "rocm-vllm:source"} <= {row["target"] for row in ran.json}
    assert "recipes/broken/recipe.yaml" in ran.err


def test_what_extends_a_rehearsal_is_one(project):
    project.recipe(name="parent", base="a", variants={"rehearsal": {"base": "b"}})
    assert project.load(extends="parent:rehearsal").is_rehearsal
    assert not project.load(extends="parent").is_rehearsal


def test_a_pattern_cannot_be_absent(project):
    with pytest.raises(UsageError, match="could not fail"):
        project.load(base="a", checks=[{"file": {"path": "/opt/*.so", "absent": True}}])


def test_evidence_is_tied_to_the_users_platform_table_and_the_interpreter(project):
    hashes = set()
    for wheels, python in [("a", "python3"), ("b", "python3"), ("b", "/opt/python")]:
        project.write(f"{wheels}/platforms/acme.yaml", f"wheels: [{wheels}]")
        project.write(f"{wheels}/recipe.yaml", f"{{name: app, base: a, platform: acme, python: {python}}}")
        hashes.add(checks_hash(api.load(project.folder / wheels)))
    assert len(hashes) == 3


@pytest.mark.parametrize(
    ("first", "said"), [("name:\u00a0a", "no-break space"), ("name\uff1aa", "full-width colon"), ("```yaml", "fence")]
)
def test_a_character_that_only_looks_like_syntax_is_named(project, first, said):
    with pytest.raises(UsageError, match=f"Line 1 has .*{said}"):
        project.load(f"{first}\nbase: b\n")
