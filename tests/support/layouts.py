"""Images as OCI layouts, made from tables of files with no engine."""

import io
import json
import tarfile
from pathlib import Path
from typing import NamedTuple

import pytest

from imgkit.oci.manifest import OCI_INDEX, OCI_MANIFEST, Manifest, digest_of


class Hard(NamedTuple):
    target: str


class Owned(NamedTuple):
    """`content` is None for a folder."""

    content: bytes | None
    uid: int = 0
    mode: int = 0o644


def deleted(*paths):
    return {f"{Path(path).parent}/.wh.{Path(path).name}": b"" for path in paths}


def _tar(files):
    """A value is text or bytes, a Path for a link, a Hard or an Owned."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for path, value in files.items():
            info, data = tarfile.TarInfo(path.lstrip("/")), b""
            if isinstance(value, Path):
                info.type, info.linkname = tarfile.SYMTYPE, str(value)
            elif isinstance(value, Hard):
                info.type, info.linkname = tarfile.LNKTYPE, value.target.lstrip("/")
            else:
                data, info.uid, info.mode = value if isinstance(value, Owned) else Owned(value)
                info.type = tarfile.DIRTYPE if data is None else tarfile.REGTYPE
                data = data.encode() if isinstance(data, str) else data or b""
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


@pytest.fixture
def layout(tmp_path_factory):
    """Writes one with these layers, whose steps are `RUN one`, `RUN two` and so on, and returns its path."""

    def write(*layers, steps=("one", "two", "three", "four", "five", "six"), **config):
        folder = tmp_path_factory.mktemp("layout")
        (folder / "blobs/sha256").mkdir(parents=True)

        def blob(kind, data):
            (folder / "blobs" / digest_of(data).replace(":", "/")).write_bytes(data)
            return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest_of(data), "size": len(data)}

        listed = [blob("layer.v1.tar", _tar(each)) for each in layers]
        document = {
            "architecture": "amd64",
            "os": "linux",
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [each["digest"] for each in listed]},
            "history": [{"created_by": f"/bin/sh -c {step}"} for step in steps[: len(layers)]],
        }
        image = Manifest.of(OCI_MANIFEST, config=blob("config.v1+json", json.dumps(document).encode()), layers=listed)
        (folder / "index.json").write_bytes(
            Manifest.of(OCI_INDEX, manifests=[blob("manifest.v1+json", image.body)]).body
        )
        return str(folder)

    return write
