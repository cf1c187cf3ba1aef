"""Writes wheels/scoring-1.0-py3-none-any.whl: scoring.py and 50 MB of weights, the same bytes every time."""

import base64
import hashlib
import random
import zipfile
from pathlib import Path

HERE = Path(__file__).parent
INFO = "scoring-1.0.dist-info"

files = {
    "scoring/__init__.py": (HERE / "scoring.py").read_bytes(),
    "scoring/weights.bin": random.Random(0).randbytes(50_000_000),
    f"{INFO}/METADATA": b"Metadata-Version: 2.1\nName: scoring\nVersion: 1.0\nRequires-Dist: cachetools>=5\n",
    f"{INFO}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
}
record = ""
for name, data in files.items():
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    record += f"{name},sha256={digest},{len(data)}\n"
files[f"{INFO}/RECORD"] = f"{record}{INFO}/RECORD,,\n".encode()

path = HERE.parent / "wheels" / "scoring-1.0-py3-none-any.whl"
path.parent.mkdir(exist_ok=True)
with zipfile.ZipFile(path, "w") as wheel:
    for name, data in files.items():
        wheel.writestr(zipfile.ZipInfo(name), data)
