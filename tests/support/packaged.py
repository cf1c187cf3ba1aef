"""The files of installed packages, for images that are written byte by byte."""

import base64
import hashlib
import marshal
import random
import struct
from importlib.util import MAGIC_NUMBER

SITE = "/opt/venv/lib/python3.13/site-packages"


def installed(name, version="1.0", size=0, files=(), requires=()):
    """A Python package with `size` bytes that do not compress. `files` are more, by their paths in the site."""
    info = f"{name}-{version}.dist-info"
    own = {f"{name}/__init__.py": f"VERSION = '{version}'\n".encode(), **dict(files)}
    own |= {f"{name}/data.bin": random.Random(name + version).randbytes(size)} if size else {}
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    own[f"{info}/METADATA"] = f"Name: {name}\nVersion: {version}\n{needs}".encode()
    hashes = {path: base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode() for path, data in own.items()}
    own[f"{info}/RECORD"] = "".join(f"{path},sha256={each.rstrip('=')},\n" for path, each in hashes.items()).encode()
    return {f"{SITE}/{path}": data for path, data in own.items()}


def debian(**packages):
    """Each has its version and its files. The database lists these packages alone."""
    files = {path: data for _, own in packages.values() for path, data in own.items()}
    files |= {f"/var/lib/dpkg/info/{name}.list": "\n".join(own) for name, (_, own) in packages.items()}
    entries = (
        f"Package: {name}\nStatus: install ok installed\nVersion: {each[0]}\n" for name, each in packages.items()
    )
    return files | {"/var/lib/dpkg/status": "\n".join(entries)}


def compiled(source, mtime=0):
    """Bytecode that is valid for these bytes at that time."""
    return MAGIC_NUMBER + struct.pack("<III", 0, mtime, len(source)) + marshal.dumps(compile(source, "a.py", "exec"))
