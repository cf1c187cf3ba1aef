import os

import pytest
from support.project import run

from imgkit import api
from imgkit.config import context_snapshot
from imgkit.config.dockerignore import Ignore
from imgkit.dockerfile.input_hash import input_hash
from imgkit.guest import manifest
from imgkit.util.errors import BuildError, UsageError
from imgkit.verify.fingerprint import checks_hash

BASE = "debian:13"


def copying(project, local="../../src", **keys):
    return project.load(base=BASE, steps=[{"copy": {"local": local, "to": "/app/", **keys}}])


def paths(recipe):
    return [item.path for item in context_snapshot.take(recipe.build_context).items]


@pytest.mark.parametrize(
    ("text", "left_out", "kept"),
    [
        (".env", [".env"], ["app/.env", ".envrc", "xenv", ".ENV"]),
        ("**/.env", [".env", "a/b/.env"], ["a.env"]),
        ("**.pyc", ["a.pyc", "a/b.pyc"], ["a.pycx"]),
        ("*.md\n!README*.md\nREADME-secret.md", ["a.md", "README-secret.md"], ["README.md", "docs/a.md"]),
        ("/build/\n./a/../logs", ["build", "build/a/b", "logs/x"], ["builder", "a/build"]),
        ("*/temp?\n[a-c]1\n[^a]2", ["x/tempa", "b1", "b2"], ["tempa", "x/y/tempa", "d1", "a2"]),
        ("a/**\nb/**/c", ["a/x/y", "b/c", "b/x/y/c/d"], ["a", "b/x"]),
        ("*\n! src\nsrc/*.tmp", ["other/x", "src/a.tmp"], ["src", "src/a/b.tmp"]),
        ("# a\n  b  \n #c\n\\*\n(x)+", ["b", "#c", "*", "(x)+"], ["# a", "a", "xx"]),
        ("\ufeffa\r\n\r\nb\r\n", ["a", "b"], ["c"]),
        (".\n/", [], ["a", ".a"]),
    ],
)
def test_an_ignore_file_means_what_it_does_to_docker(tmp_path, text, left_out, kept):
    (tmp_path / "list").write_bytes(text.encode())
    listed = Ignore.read(tmp_path / "list")
    assert [path for path in left_out + kept if listed.listing(path)] == left_out


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a\n[b\n", r"\.dockerignore:2: '\[b' is not a pattern"),
        (b"!", "nothing follows"),
        ("a".encode("utf-16"), "UTF-16"),
        (b"# Secrets\r.env\r", "CR alone"),
    ],
)
def test_an_ignore_file_that_docker_would_refuse_or_misread_is_refused(project, data, cause):
    project.write("src/a", "")
    project.write(".dockerignore", data)
    with pytest.raises(UsageError, match=cause):
        paths(copying(project))


def test_a_context_holds_what_is_named_and_not_ignored_in_the_engines_order(project):
    for name in ("src/a/b", "src/a.txt", "src/x.pyc", "src/cache/junk", "src/cache/keep/me", "other"):
        project.write(name, name)
    project.write(".dockerignore", "**/*.pyc\nsrc/cache\n!src/cache/keep")
    os.mkfifo(project.folder / "src/pipe")
    expected = ["src", "src/a", "src/a/b", "src/a.txt", "src/cache", "src/cache/keep", "src/cache/keep/me"]
    assert paths(copying(project)) == expected
    assert paths(copying(project, "../../s*/*.txt")) == ["src", "src/a.txt"]


def test_a_link_is_followed_only_where_it_is_named_and_never_out_of_the_project(project, tmp_path):
    project.write("real/a", "")
    (tmp_path / "outside").write_text("")
    (project.folder / "src").symlink_to("real")
    (project.folder / "real/out").symlink_to(tmp_path / "outside")
    (project.folder / "real/loop").symlink_to("loop")
    assert paths(copying(project)) == ["real", "real/a", "real/loop", "real/out", "src"]
    assert paths(copying(project, "../../real/*")) == ["real", "real/a", "real/loop", "real/out"]
    for name in ("../../real/out", "../../../outside", str(tmp_path / "outside")):
        with pytest.raises(UsageError, match="is not inside"):
            copying(project, name)


@pytest.mark.parametrize(
    ("local", "cause"),
    [
        ("../../scr", r"recipe.yaml:\d: ../../scr does not exist\nDid you mean 'src'"),
        ("src", r"src does not exist\n.*Paths start at the recipe's folder"),
        ("../../src/*.whl", "nothing matches ../../src/\\*.whl"),
        ("../../dist/a.whl", r"left out of the build context by .dockerignore:1\n.* !dist/a.whl"),
    ],
)
def test_a_source_that_the_build_would_not_get_is_refused_with_the_reason(project, local, cause):
    project.write("src/a", "")
    project.write("dist/a.whl", "")
    project.write(".dockerignore", "dist")
    recipe = copying(project, local)  # a host that only verifies needs none of them
    with pytest.raises(UsageError, match=cause):
        api.render(recipe)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"to": "/a"}, "exactly one of stage, image, local"),
        ({"local": "a", "from": "/a", "to": "/a"}, "takes no 'from'"),
        ({"image": "a:1", "to": "/a"}, "needs 'from'"),
        ({"local": "*.py", "to": "/a"}, "must end with /"),
        ({"local": "a$b", "to": "/a"}, "because of its \\$"),
        ({"local": "a", "to": "/a", "owner": "a --link"}, "not an owner"),
    ],
)
def test_a_copy_that_makes_no_sense_is_refused(project, keys, cause):
    with pytest.raises(UsageError, match=cause):
        project.load(base=BASE, steps=[{"copy": keys}])


def test_the_input_hash_follows_content_names_and_modes_and_nothing_else(project, monkeypatch):
    monkeypatch.setattr(context_snapshot, "_SETTLED_NS", -(10**9))
    file = project.write("src/a", "one")
    project.write(".dockerignore", "src/*.log")
    recipe = copying(project)
    seen, rendered = [input_hash(recipe)], api.render(recipe)
    project.write("src/a.log", "")
    project.write("README", "")
    os.utime(file, (1, 1))
    assert input_hash(recipe) == seen[0]
    for change in (
        lambda: (file.write_text("two"), os.utime(file, (1, 1))),
        lambda: file.chmod(0o755),
        lambda: file.rename(file.with_name("b")),
        lambda: file.mkdir(),
        lambda: (file / "link").symlink_to("x"),
    ):
        change()
        seen.append(input_hash(recipe))
    assert len(set(seen)) == 6
    assert api.render(recipe) == rendered
    assert not any(each in rendered for each in seen)


def test_an_unchanged_file_is_not_read_again_unless_it_was_only_just_written(project, monkeypatch):
    project.write("src/a", "one")
    recipe, read, real = copying(project), [], context_snapshot._hash
    monkeypatch.setattr(context_snapshot, "_hash", lambda top, path: read.append(path) or real(top, path))
    for settled in (10**12, -(10**9)):
        monkeypatch.setattr(context_snapshot, "_SETTLED_NS", settled)
        assert input_hash(recipe) == input_hash(recipe)
    assert read == ["src/a"] * 3


@pytest.mark.parametrize("change", [lambda file: file.write_text("two"), lambda file: file.write_text(""), os.remove])
def test_a_file_that_changed_after_it_was_hashed_is_not_sent_whole(project, change):
    file = project.write("src/a", "one")
    taken = context_snapshot.take(copying(project).build_context)
    assert list(taken.chunks(taken.items[1])) == [b"one"]
    change(file)
    with pytest.raises(BuildError, match="src/a changed while"):
        list(taken.chunks(taken.items[1]))


def test_a_dockerfile_and_a_bake_file_say_which_context_they_need(project):
    project.write("src/a", "")
    recipe = copying(project, owner="1000:1000")
    text = api.render(recipe)
    assert "#   src\n# In the project's folder: docker build -f images/app/Dockerfile .\n" in text
    assert 'COPY --chown=1000:1000 ["src", "/app/"]' in text
    assert api.bake([recipe])["target"]["app"]["context"] == "."
    plain = project.load(base=BASE, steps=[{"copy": {"image": "tools:1", "from": "/a", "to": "/a"}}])
    assert (plain.build_context, plain.bases) == (None, [BASE, "tools:1"])
    assert "It needs no context" in api.render(plain)


def test_a_patched_file_is_followed_through_a_copy_with_wildcards():
    files = [{"path": path, "sha256": "0"} for path in ("/out/a.so", "/out/d.so/inner", "/out/a.txt", "/x/out/a.so")]
    copy = {"kind": "copy", "stage": "s", "from": "/out/*.so", "to": "/lib/", "into_folder": True}
    [(_, claims)] = manifest.claims({"entries": [copy | {"entries": [{"kind": "file", "name": "n", "files": files}]}]})
    assert [claim.location for claim in claims] == ["/lib/a.so", "/lib/inner", None, None]


@pytest.mark.parametrize(
    ("home", "text"), [(".", "recipes\n**/.env"), ("recipes/app", "app\napp/.env"), ("recipes/app/app", ".*")]
)
def test_an_embedded_folder_leaves_out_what_is_ignored_and_says_so(project, home, text):
    steps = [{"file": {"from": "app", "to": "/app"}}]
    project.write(f"{home}/.dockerignore", text)
    clean = project.load(base=BASE, steps=steps, files={"app/main.py": "print()"})
    project.write("recipes/app/app/.env", "PASSWORD=hunter2")
    ran = project.run("render", "app", "--stdout")
    assert "/app/main.py" in ran.out
    assert "hunter2" not in ran.out
    assert f"left out app/.env, as {os.path.normpath(home + '/.dockerignore')}:" in ran.err
    assert (input_hash(clean), checks_hash(clean)) == (input_hash(api.load("app")), checks_hash(api.load("app")))
    assert "hunter2" in api.render(project.load(base=BASE, steps=[{"file": {"from": "app/.env", "to": "/e"}}]))


def test_lint_points_at_a_likely_secret_without_showing_it(project):
    key = run("openssl", "genpkey", "-algorithm", "ed25519")
    sound = {"app/.env.example": "URL=https://me:password@host", "app/ca.pem": "-----BEGIN CERTIFICATE-----\nMIIB\n"}
    steps = [{"file": {"from": "app", "to": "/app"}}, {"copy": {"local": "../../src", "to": "/src"}}]
    project.write("src/settings.toml", "index = 'https://host/simple'")
    project.recipe(base=BASE, steps=steps, files=sound, checks=[{"file": "/app"}])
    assert project.run("lint", "--strict").out == "No findings.\n"
    project.write("recipes/app/app/.env", "A=hunter2")
    project.write("src/tls.pem", key)
    project.write("src/settings.toml", "index = 'https://me:hunter2@host/simple'")
    ran = project.run("lint", "--json")
    assert [(each["kind"], each["message"].split()[0]) for each in ran.json] == [
        ("likely-secret", name) for name in ("app/.env", "src/settings.toml", "src/tls.pem")
    ]
    assert "hunter2" not in ran.out
    project.run("lint", "--strict", code=1)


def test_lint_says_when_git_would_change_the_image(project):
    project.write(".git/HEAD", "")
    assert "git-in-context" in [each.kind for each in api.lint([copying(project, "../..")])]
    project.write(".dockerignore", ".git")
    assert "git-in-context" not in [each.kind for each in api.lint([copying(project, "../..")])]
