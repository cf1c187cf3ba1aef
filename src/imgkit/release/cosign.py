"""Makes and checks signatures with the `cosign` program. It is given files only, and asks no registry or log.

`cosign verify-attestation` passes over a bundle that it fails to download, and that one may hold a failed report.
"""

import base64
import contextlib
import json
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO

from imgkit.registry.manifest import digest_of
from imgkit.util import versions
from imgkit.util.credentials import Redactor
from imgkit.util.errors import UsageError
from imgkit.util.files import no_temporary_file, says_full, unnamed

BUNDLE = "application/vnd.dev.sigstore.bundle.v0.3+json"
_IN_TOTO = "application/vnd.in-toto+json"
# Before it, cosign asks Sigstore's servers for their keys even when it is given a key.
_OLDEST = "3.0.4"
_INSTALL = f"Signing needs cosign {_OLDEST} or later on the PATH: https://github.com/sigstore/cosign/releases"
# Bytes are given to cosign as a file.
_Flags = Mapping[str, str | bytes | IO[bytes]]


@dataclass(frozen=True)
class Envelope:
    """An in-toto statement and what is said to be its signature."""

    statement: bytes
    signature: bytes
    key_hint: str = ""

    @classmethod
    def opened(cls, bundle: bytes) -> "Envelope":
        """Raises ValueError for anything but a Sigstore bundle with one signed statement."""
        try:
            fields = json.loads(bundle)
            signed, hint = fields["dsseEnvelope"], fields["verificationMaterial"].get("publicKey", {}).get("hint", "")
            [signature] = signed["signatures"]
            return cls(base64.b64decode(signed["payload"]), base64.b64decode(signature["sig"]), str(hint))
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"not a Sigstore bundle: {error}") from None

    @property
    def bundle(self) -> bytes:
        """Written afresh, so that cosign cannot read another statement in it than imgkit did."""
        payload, signature = (base64.b64encode(each).decode() for each in (self.statement, self.signature))
        signed = {"payload": payload, "payloadType": _IN_TOTO, "signatures": [{"sig": signature}]}
        material = {"publicKey": {"hint": self.key_hint}}
        return json.dumps({"mediaType": BUNDLE, "verificationMaterial": material, "dsseEnvelope": signed}).encode()


@dataclass(frozen=True)
class PublicKey:
    """`name` is a file or whatever else cosign takes for --key, unless `pem` has the key itself."""

    name: str
    pem: bytes = b""

    @classmethod
    def named(cls, name: str) -> "PublicKey":
        """It is tried at once, or a wrong name would pass for a lack of signed reports."""
        if not name:  # cosign would take that for keyless signing
            raise UsageError("--require-signed needs a public key, and was given an empty name")
        key = cls(name)
        key.has_signed(Envelope(b"{}", b"none"), digest_of(b""), "custom")
        return key

    def has_signed(self, envelope: Envelope, digest: str, predicate_type: str) -> bool:
        """For the subject with this digest. Only cosign's own verdict is a no; any other failure is raised.

        From 3.0.6 on, cosign refuses a statement of another type than it is told.
        """
        algorithm, _, value = digest.partition(":")
        flags = {"key": self.pem or self.name, "digest": value, "digestAlg": algorithm, "insecure-ignore-tlog": "true"}
        done = _run("verify-blob-attestation", {**flags, "type": predicate_type, "bundle": envelope.bundle})
        if done.returncode and not _complaint(done).startswith("failed to verify signature"):
            raise UsageError(
                f"cosign cannot check a signature with {self.name}: {_complaint(done)}",
                advice=_too_old() or "Give the public key, such as cosign.pub.",
            )
        return not done.returncode


class Signer:
    """It is made before any work, so that a wrong key or password is found while nothing is written."""

    def __init__(self, key: str) -> None:
        self._key = key
        self.public_key = PublicKey(key, self._ask("public-key", {}))

    def sign(self, statement: bytes) -> Envelope:
        # With a signing config, even one that names no service, cosign asks Sigstore's servers for their keys.
        flags = {"use-signing-config": "false", "tlog-upload": "false", "yes": "true"}
        with unnamed() as bundle:
            self._ask("attest-blob", {**flags, "statement": statement, "bundle": bundle})
            bundle.seek(0)
            try:
                return Envelope.opened(bundle.read())
            except ValueError:
                raise UsageError("this cosign writes no Sigstore bundle", advice=_INSTALL) from None

    def _ask(self, command: str, flags: _Flags) -> bytes:
        if (done := _run(command, {"key": self._key, **flags})).returncode:
            if says_full(_complaint(done)):
                raise no_temporary_file(f"cosign says: {_complaint(done)}")
            raise UsageError(
                f"cosign cannot sign with {self._key}: {_complaint(done)}",
                advice=_too_old() or "Give the private key, with its password in COSIGN_PASSWORD.",
            )
        return done.stdout


def _run(command: str, flags: _Flags) -> "subprocess.CompletedProcess[bytes]":
    with contextlib.ExitStack() as stack:
        argv, numbers = ["cosign", command], []
        for name, value in flags.items():
            if not isinstance(value, str):
                numbers.append((stack.enter_context(unnamed(value)) if isinstance(value, bytes) else value).fileno())
            argv.append(f"--{name}={value if isinstance(value, str) else f'/dev/fd/{numbers[-1]}'}")
        try:
            return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, pass_fds=numbers)
        except OSError as error:
            raise UsageError(f"cannot run cosign: {error.strerror}", advice=_INSTALL) from None


def _too_old() -> str:
    """Advice for a failure, if the version of cosign may be its cause."""
    found = re.search(rb"GitVersion:\s+v?(\d+\.\d+\.\d+)", _run("version", {}).stdout)
    is_older = found and versions.compare(found[1].decode(), _OLDEST, "tag") < 0
    return f"This is cosign {found[1].decode()}. {_INSTALL}" if found and is_older else ""


def _complaint(done: "subprocess.CompletedProcess[bytes]") -> str:
    said = done.stderr.decode(errors="replace")
    errors = [line.removeprefix("Error: ") for line in said.splitlines() if line.startswith("Error: ")]
    return Redactor()(errors[0] if errors else said.strip()[-300:] or f"it ended with {done.returncode}")
