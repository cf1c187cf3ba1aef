"""Makes an image of the lower layers of another. Nothing is copied, since the engine already has them."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping

from docker.errors import APIError

from imgkit.engine import containerd
from imgkit.engine.client import Engine
from imgkit.engine.container import LABEL
from imgkit.engine.image import Image
from imgkit.registry.manifest import OCI_INDEX, OCI_MANIFEST, Manifest, digest_of
from imgkit.util.tars import tar_of


@contextlib.contextmanager
def lower_part(engine: Engine, image: Image, count: int, env: Mapping[str, str]) -> Iterator[Image | None]:
    """It has no name, and is removed afterwards. None on an engine that wants the layers' bytes, as Podman does."""
    settings = {"Env": [f"{name}={value}" for name, value in env.items()], "Labels": {LABEL: os.urandom(8).hex()}}
    rootfs = {"type": "layers", "diff_ids": image.layers[:count]}
    config = json.dumps({"architecture": image.arch, "os": "linux", "config": settings, "rootfs": rootfs}).encode()
    if stored := containerd.documents(engine, image)[0]:
        described = {"mediaType": "application/vnd.oci.image.config.v1+json", "digest": digest_of(config)}
        manifest = Manifest.of(
            OCI_MANIFEST, config=described | {"size": len(config)}, layers=stored.fields["layers"][:count]
        )
        made, files = manifest.digest, {_blob(data): data for data in (config, manifest.body)}
        files["index.json"] = Manifest.of(OCI_INDEX, manifests=[manifest.descriptor]).body
        files["oci-layout"] = b'{"imageLayoutVersion": "1.0.0"}'
    else:
        listed = [{"Config": "config.json", "Layers": [f"{number}.tar" for number in range(count)]}]
        made, files = digest_of(config), {"config.json": config, "manifest.json": json.dumps(listed).encode()}
    try:
        with engine.asking("make an image of the base's layers"), contextlib.suppress(APIError):
            b"".join(engine.chunks("POST", "/images/load?quiet=1", data=tar_of(files)))
        yield engine.find(made, image.arch)
    finally:
        with contextlib.suppress(OSError):
            engine.api.remove_image(made, noprune=True)


def _blob(data: bytes) -> str:
    return "blobs/" + digest_of(data).replace(":", "/")
