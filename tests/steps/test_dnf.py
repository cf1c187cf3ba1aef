"""The `dnf` step, with Debian's dnf and a signed repository in the image."""

import hashlib
from functools import partial

import pytest
from support import rpms
from support.images import assert_read_alike, inside, make, unique
from support.project import program, run

from imgkit import api


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """`greeting` recommends `extra`. Both are signed with right.asc."""
    top = tmp_path_factory.mktemp("dnf")
    (top / "keys").mkdir(0o700)
    gpg = partial(run, program("gpg"), "--homedir", top / "keys", "--batch", "--passphrase=")
    found = {}
    for name in ("right", "wrong"):
        gpg("--quick-generate-key", name, "rsa2048", "sign", "never")
        found[f"{name}.asc"] = gpg("--armor", "--export", name).encode()
    for name, more in (("greeting", "Recommends: extra"), ("extra", "")):
        package = rpms.build(top, name, "1.2-3", {f"/{name}": "hello\n"}, more)
        macros = (f"_gpg_path {top}/keys", "_gpg_name right", f"__gpg {program('gpg')}")
        run(program("rpmsign"), "--addsign", *(f"--define={each}" for each in macros), package)
        found[f"{name}.rpm"] = package.read_bytes()
    run("gpgconf", "--homedir", top / "keys", "--kill", "all")
    return found


@pytest.fixture(scope="module")
def base(debian, workshop, files):
    steps = [
        {"apt": ["dnf", "rpm", "createrepo-c", "curl"]},
        *({"file": {"from": name, "to": "/repo/"}} for name in files),
    ]
    # Debian's rpm would keep its database in the user's home.
    steps.append({"run": f"createrepo_c /repo; mkdir -p /etc/rpm; echo '%_dbpath {rpms.DATABASE}' > /etc/rpm/macros"})
    return make(workshop, base=debian, steps=steps, files=files)


def build(project, base, files, **repository):
    steps = [{"dnf": {"packages": ["greeting-1.2"], "repositories": [{"url": "file:///repo", **repository}]}}]
    checks = [{"package": {"name": "greeting", "version": "1.2"}}, {"package": {"name": "extra", "absent": True}}]
    return api.build([project.load(name=unique(), base=base, steps=steps, files=files, checks=checks)])[0]


@pytest.mark.slow
def test_dnf_installs_what_is_signed_with_the_key_and_leaves_no_cache(project, base, files, builder):
    result = build(project, base, files, key="right.asc")
    assert not result.error, result.error
    assert inside(result.image, "sh", "-c", "cat /greeting; find /var/cache -path '*dnf*' -type f") == "hello\n"
    assert_read_alike(result.image)
    assert "GPG check FAILED" in build(project, base, files, key="wrong.asc").error


@pytest.mark.slow
def test_a_key_is_downloaded_by_its_hash(project, base, files):
    right = hashlib.sha256(files["right.asc"]).hexdigest()
    assert build(project, base, files, key_url="file:///repo/right.asc", key_sha256=right).error == ""
    assert "did NOT match" in build(project, base, files, key_url="file:///repo/wrong.asc", key_sha256=right).error


def test_an_image_without_dnf_says_so(project, debian):
    [result] = api.build([project.load(name=unique(), base=debian, steps=[{"dnf": ["git"]}])])
    assert "has no dnf or microdnf" in result.error
