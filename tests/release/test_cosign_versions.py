"""Other versions of cosign. Each is the installed one, behind a script that plays the difference."""

import os
import sys

import pytest
from support.project import program

from imgkit import api

# After the signature, cosign 3.0.6 compares the statement's predicateType with --type, which is "custom" by default:
# cmd/cosign/cli/verify/verify_blob_attestation.go, since sigstore/cosign 4801.
CHECKS_THE_TYPE = """
if sys.argv[1] == "verify-blob-attestation":
    flags = dict(each.removeprefix("--").split("=", 1) for each in sys.argv[2:])
    if code := subprocess.run([REAL, *sys.argv[1:]], close_fds=False).returncode:
        sys.exit(code)
    statement = json.loads(base64.b64decode(json.load(open(flags["bundle"]))["dsseEnvelope"]["payload"]))
    wanted, found = flags.get("type", "custom"), statement["predicateType"]
    sys.exit(0 if wanted == found else f"Error: invalid predicate type, expected {wanted} got {found}")
"""
# Before sigstore/cosign 4613, it fetched Sigstore's trusted root even when it was given a key.
NEEDS_THE_NETWORK = """
if sys.argv[1] == "version":
    sys.exit(print("GitVersion:    v3.0.2"))
if sys.argv[1] == "verify-blob-attestation":
    sys.exit("Error: getting trusted root from TUF for new bundle verification")
"""


@pytest.fixture
def play(project, monkeypatch):
    def install(difference):
        head = f"#!{sys.executable}\nimport base64, json, os, subprocess, sys\nREAL = {program('cosign')!r}\n"
        project.write("bin/cosign", f"{head}{difference}os.execv(REAL, sys.argv)\n").chmod(0o755)
        monkeypatch.setenv("PATH", f"{project.folder}/bin:{os.environ['PATH']}")

    return install


def test_a_cosign_that_checks_the_predicate_type_accepts_a_signed_report(desk, keys, play):
    ours, other = keys
    api.attach(desk.report(name := desk.image(desk.registry.host)), sign=ours.private)
    play(CHECKS_THE_TYPE)
    with pytest.raises(api.ReleaseError, match="has no report"):
        desk.release(name, "1.0", require_signed=other.public)
    assert desk.release(name, "1.0", require_signed=ours.public).digest == desk.named("1.0")


def test_a_cosign_that_is_too_old_is_named_and_the_key_is_not_blamed(desk, keys, play):
    play(NEEDS_THE_NETWORK)
    with pytest.raises(api.UsageError, match=r"This is cosign 3\.0\.2\. Signing needs cosign 3\.0\.4 or later"):
        desk.release(desk.verified(desk.registry.host), "1.0", require_signed=keys[0].public)
