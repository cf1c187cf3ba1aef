"""Refuses an NCCL that DeepEP's extension was not built for, before the extension is loaded.

setup.py runs this file by its path, so nothing at the top level imports from the package.
"""

import ctypes
import os
import re

# Built against an NCCL below this, DeepEP's C++ demands that very version when it creates a buffer.
_COMPATIBLE_FROM = 23100
_WAY_OUT = "EP_SUPPRESS_NCCL_CHECK=1 skips this check."


def header_version(root):
    """The version code that the nccl.h under `root` declares."""
    path = os.path.join(root, "include", "nccl.h")
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            text = file.read()
    except OSError as error:
        raise RuntimeError(f"Cannot read {path}, which gives the build's NCCL version: {error.strerror}") from None
    numbers = []
    for macro in ("NCCL_MAJOR", "NCCL_MINOR", "NCCL_PATCH"):
        found = re.search(rf"^\s*#\s*define\s+{macro}\s+(\d+)", text, re.MULTILINE)
        if not found:
            raise RuntimeError(f"{path} does not define {macro}")
        numbers.append(int(found[1]))
    major, minor, patch = numbers
    return major * (10000 if (major, minor) >= (2, 9) else 1000) + minor * 100 + patch


def dotted(code):
    major, rest = divmod(code, 10000 if code >= 10000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


def is_nccl(line):
    """Whether a line of /proc/self/maps names NCCL itself, and not a plugin or a shared-memory file."""
    return bool(re.search(r"/libnccl\.so[^/]*$", line.strip()))


def check(path):
    """`path` is the mapped library, or None. This raises, since `python -O` drops asserts."""
    if path is None:
        raise ImportError(
            f"No NCCL is mapped into this process. DeepEP needs a torch that is built with it. {_WAY_OUT}"
        )
    try:
        from ..envs import built_nccl_version as built
    except ImportError:
        return
    loaded = _ask(path)
    if loaded < built:
        fault = "is older"
    elif loaded != built and built < _COMPATIBLE_FROM:
        fault = f"is another, and a build against NCCL below {dotted(_COMPATIBLE_FROM)} works with its own version only"
    else:
        return
    raise ImportError(
        f"DeepEP was built against NCCL {dotted(built)}. The loaded NCCL {dotted(loaded)} ({path}) {fault}. "
        f"Mend it with: pip install --no-deps {_wheel()}=={dotted(built)}\n{_WAY_OUT}"
    )


def _ask(path):
    try:
        get_version = ctypes.CDLL(path).ncclGetVersion
    except (OSError, AttributeError) as error:
        raise ImportError(f"{path} has no usable ncclGetVersion: {error}. {_WAY_OUT}") from None
    code = ctypes.c_int()
    status = get_version(ctypes.byref(code))
    if status:
        raise ImportError(f"ncclGetVersion of {path} failed with status {status}. {_WAY_OUT}")
    return code.value


def _wheel():
    from importlib import metadata

    names = (each.metadata["Name"] or "" for each in metadata.distributions())
    return next((name for name in names if re.match("nvidia.nccl", name)), "nvidia-nccl-cu13")
