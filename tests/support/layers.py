"""Images written byte by byte, with no engine."""

import gzip
import io
import json
import tarfile
from pathlib import Path

from imgkit.image.resolve import open_image
from imgkit.registry.client import Registries
from imgkit.registry.manifest import OCI_INDEX, OCI_MANIFEST, Manifest, digest_of
from imgkit.registry.reference import Reference

FOLDER = object()


class Hard(str):
    """The target of a hard link."""


def tar(contents, form=tarfile.PAX_FORMAT):
    """`contents` has, by path, what `Root` takes, or FOLDER or a Hard. A tuple adds a mode, and then an owner."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=form) as archive:
        for name, content in contents.items():
            info, data = tarfile.TarInfo(name.lstrip("/")), b""
            content, *more = content if isinstance(content, tuple) else (content,)
            info.mode = more[0] if more else 0o755 if content is FOLDER else 0o644
            info.uid = info.gid = more[1] if more[1:] else 0
            if content is FOLDER:
                info.type = tarfile.DIRTYPE
            elif isinstance(content, (Path, Hard)):
                info.type, info.linkname = (
                    tarfile.LNKTYPE if isinstance(content, Hard) else tarfile.SYMTYPE,
                    str(content),
                )
            else:
                data = content.encode() if isinstance(content, str) else content
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def _descriptor(kind, data):
    return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest_of(data), "size": len(data)}


class Made:
    """Each layer is the contents for `tar`, or its bytes. `settings` are those of the config, such as Env."""

    def __init__(self, *layers, pack=lambda data: gzip.compress(data, 1, mtime=0), arch="amd64", steps=(), **settings):
        self.arch, self.tars = arch, [each if isinstance(each, bytes) else tar(each) for each in layers]
        self.packed = list(map(pack, self.tars))
        rootfs = {"type": "layers", "diff_ids": list(map(digest_of, self.tars))}
        steps = steps or [f"RUN step {number}" for number in range(1, len(layers) + 1)]
        history = [{"created_by": step} for step in steps[: len(layers)]]
        fields = {"architecture": arch, "os": "linux", "config": settings, "rootfs": rootfs, "history": history}
        self.config = json.dumps(fields).encode()
        listed = [_descriptor("layer.v1.tar+gzip", each) for each in self.packed]
        self.manifest = Manifest.of(OCI_MANIFEST, config=_descriptor("config.v1+json", self.config), layers=listed)

    def push(self, name):
        reference, registries = Reference.parse(name), Registries()
        for blob in (self.config, *self.packed):
            registries.put_blob(reference, blob)
        registries.put_manifest(reference, self.manifest)
        return name

    def saved(self, *tags):
        """The files that `docker save` wrote before Docker 25."""
        layers = {f"{number:064}/layer.tar": each for number, each in enumerate(self.packed)}
        listed = [{"Config": "config.json", "RepoTags": tags, "Layers": list(layers)}]
        return layers | {"config.json": self.config, "manifest.json": json.dumps(listed)}

    def write(self, folder):
        """As an OCI layout."""
        return write(folder, layout(self))


def index(*images):
    listed = [each.manifest.descriptor | {"platform": {"os": "linux", "architecture": each.arch}} for each in images]
    return Manifest.of(OCI_INDEX, manifests=listed)


def layout(*unnamed, **named):
    """The files of an OCI layout. Several `unnamed` are one index."""
    top = [index(*unnamed)] if unnamed[1:] else [each.manifest for each in unnamed]
    listed = [each.descriptor for each in top]
    for name, each in named.items():
        listed.append(each.manifest.descriptor | {"annotations": {"org.opencontainers.image.ref.name": name}})
    blobs = [blob for each in (*unnamed, *named.values()) for blob in (each.manifest.body, each.config, *each.packed)]
    files = {"blobs/" + digest_of(blob).replace(":", "/"): blob for blob in (*blobs, *(each.body for each in top))}
    return files | {"index.json": Manifest.of(OCI_INDEX, manifests=listed).body, "oci-layout": b"{}"}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return str(folder)


SAMPLE = {
    "/a": FOLDER,
    "/a/" + "long" * 40: "text",
    "/b": Path("c" * 120),
    "/é": (b"x" * 600, 0o600, 1 << 30),
    "/z": "",
}


def opened(*layers, **keys):
    return open_image(Made(*layers, **keys).write(Path("image")))


def paths(tree):
    return sorted(each.entry.path for each in tree)
