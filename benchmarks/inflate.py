"""The least that reading an image from a registry can cost: fetches each layer, side by side, and inflates it."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.request import Request, urlopen

from isal import igzip

host, _, name = sys.argv[1].partition("/")
repository, _, tag = name.partition(":")
root = f"http://{host}/v2/{repository}"
kinds = "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"


def inflate(layer):
    with urlopen(f"{root}/blobs/{layer['digest']}") as response:
        file = igzip.open(response) if response.peek(2).startswith(b"\x1f\x8b") else response
        while file.read(1 << 20):
            pass


with urlopen(Request(f"{root}/manifests/{tag}", headers={"Accept": kinds})) as manifest, ThreadPoolExecutor(4) as pool:
    list(pool.map(inflate, json.load(manifest)["layers"]))
