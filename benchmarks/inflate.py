"""The least that reading an image from a registry can cost: fetches each layer, side by side, and inflates it."""

import json
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from urllib.request import Request, urlopen

from isal import igzip

_KINDS = "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"


def _inflated(url):
    with urlopen(url) as response:
        file = igzip.open(response) if response.peek(2).startswith(b"\x1f\x8b") else response
        yield from iter(lambda: file.read(1 << 20), b"")


def layers(image):
    """The unpacked chunks of each."""
    host, _, name = image.partition("/")
    repository, _, tag = name.partition(":")
    root = f"http://{host}/v2/{repository}"
    with urlopen(Request(f"{root}/manifests/{tag}", headers={"Accept": _KINDS})) as manifest:
        return [_inflated(f"{root}/blobs/{layer['digest']}") for layer in json.load(manifest)["layers"]]


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda chunks: deque(chunks, maxlen=0), layers(sys.argv[1])))
