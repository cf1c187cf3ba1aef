"""The keys of steps and of the finished image that need no engine to be judged."""

import os
import shlex

import pytest

from imgkit.dockerfile.input_hash import input_hash
from imgkit.guest.tools import uv
from imgkit.util.errors import UsageError

ARMOURED = "-----BEGIN PGP {0} KEY BLOCK-----\n\nmDMEZQ\n-----END PGP {0} KEY BLOCK-----\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("stop_signal: SIGITN", "Did you mean 'SIGINT'?"),
        ("volumes: [models]", "not an absolute path"),
        ("volumes: ['/host:/models']", "free of"),
        ("healthcheck: {run: 'true', interval: 30}", "with its unit"),
        ("healthcheck: {run: none, retries: 2}", "takes no other key"),
        ("healthcheck: []", "has no command"),
        ("steps: [{env: {A: b}, user: app}]", "no use for 'user'"),
        ("steps: [{run: a, user: 'app; reboot'}]", "not a user"),
        ("steps: [{run: a, cache: ['/a,type=bind']}]", "not a folder"),
        ("steps: [{run: a, cache: [/a], user: app}]", "cannot be given to 'app' by name"),
        ("steps: [{run: a, cache: [/]}]", "not a folder"),
        ("steps: [pip: {packages: a, installer: conda}]", "Choose from: pip, uv"),
    ],
)
def test_a_bad_value_is_refused(project, text, said):
    with pytest.raises(UsageError) as raised:
        project.load(f"base: x\n{text}")
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, "exactly one of key, key_url"),
        ({"key_url": "http://127.0.0.1/key"}, "go together"),
        ({"key": "page.html"}, "not an OpenPGP public key"),
        ({"key": "private.asc"}, "holds a private key"),
        ({"key": "public.asc", "components": ["main"]}, "no components"),
        ({"key": "public.asc", "url": "http://127.0.0.1 [trusted=yes]"}, "not a URL"),
    ],
)
def test_a_repository_that_apt_could_not_trust_is_refused(project, keys, said):
    files = {"page.html": "<html>", "private.asc": ARMOURED.format("PRIVATE"), "public.asc": ARMOURED.format("PUBLIC")}
    step = {"apt": {"packages": ["a"], "repositories": [{"url": "http://127.0.0.1/apt", **keys}]}}
    with pytest.raises(UsageError, match=said):
        project.load(base="x", steps=[step], files=files)


def test_dnf_refuses_a_key_that_rpm_could_not_read(project):
    step = {"dnf": {"packages": ["a"], "repositories": [{"url": "http://127.0.0.1/rpm", "key": "key.gpg"}]}}
    with pytest.raises(UsageError, match="only armoured keys"):
        project.load(base="x", steps=[step], files={"key.gpg": b"\x99\1"})


def test_dnf_names_its_packages_with_or_without_a_version(project):
    [step] = project.load(base="x", steps=[{"dnf": ["nvcc-12-8-12.8.93", "git.x86_64", "python3.12-PyYAML-6.0"]}]).steps
    assert step.action.named_packages.system >= {"nvcc-12-8", "git", "python3.12-PyYAML"}
    assert step.action.named_packages.installs == {"pyyaml"}


def test_each_key_makes_another_image(project):
    settings = [{}, {"volumes": ["/a"]}, {"stop_signal": "2"}, {"healthcheck": "a"}, {"healthcheck": "none"}]
    steps = [{"user": "a"}, {"workdir": "/a"}, {"cache": ["/a"]}, {"pip": {"packages": ["a"], "installer": "uv"}}]
    recipes = [project.load(base="x", steps=[{"pip": ["a"]}], **keys) for keys in settings]
    recipes += [project.load(base="x", steps=[{"pip": ["a"], **keys}]) for keys in steps]
    assert len(set(map(input_hash, recipes))) == len(recipes)


def test_uv_gets_pips_settings_where_it_has_none_of_its_own(project, monkeypatch, capsys):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    text = "[global]\nindex-url = low\ncert = /a b\nfind_links =\n  /one\n  /two\n[install]\nno-index = yes\n"
    given = {"PIP_INDEX_URL": "high", "PIP_CONSTRAINT": "/pips", "UV_CONSTRAINT": "/own"}
    for name, value in (given | {"PIP_CONFIG_FILE": str(project.write("pip.conf", text))}).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SystemExit, match="0"):
        uv.run({})
    words = set(shlex.split(capsys.readouterr().out))
    assert words >= {"UV_INDEX_URL=high", "UV_FIND_LINKS=/one,/two", "SSL_CERT_FILE=/a b", "--no-index"}
    assert "UV_CONSTRAINT=/pips" not in words
