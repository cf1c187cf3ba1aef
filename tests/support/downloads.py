"""Real packages from pip's index, kept between runs."""

import contextlib
import fcntl
import os
import shutil
import sys
import tempfile
from pathlib import Path

from imgkit.guest.tools import fetch
from support.offline import downloading
from support.project import program, run

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "imgkit-dev" / "downloads"
_VLLM = {
    "0.6.3": "03e69029ad9caceaab68d5c3833ae6fe57c04be678ec37f29e9df6eaf178a9c5",
    "0.11.0": "f435a64c24e9c4178d657a76f8edd8548ddc444012f7d06a9f79ac3a6392bfae",
    "0.21.0": "05ff89c3e926b88b77d7878e317a659ffba678afc21c1d48952037aa5457f058",
    "0.28.0": "ac96dd0ec5be9c13f2aa4bfb50498c4727110406f6e4980b58a4097e4d18634a",
    "0.32.0": "d2c957d5eee3d0985012151315ddc62cbe0cd368fc96a5fc3510438d9dddf2ad",
    "0.35.0": "758a8282ddf63ef398bed8a94f4721f7030c97b87a9224ff3fae7039d83a538a",
}


@contextlib.contextmanager
def _alone(folder):
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock, downloading():
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def vllm(version):
    """The unpacked sdist, which no test may change."""
    folder = CACHE / f"vllm-{version}"
    with _alone(folder):
        if not folder.exists():
            fetch.run({"into": str(folder), "pypi": f"vllm=={version}", "sha256": _VLLM[version]})
    return folder


def installed(name, *arguments):
    """A folder that holds what `pip install ARGUMENTS` gives for this Python."""
    folder = CACHE / f"{name}-{sys.implementation.cache_tag}"
    with _alone(folder):
        if not folder.exists():
            shutil.rmtree(draft := f"{folder}.draft", ignore_errors=True)
            run(sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--target", draft, *arguments)
            os.rename(draft, folder)
    return folder


def wheels(name, python, *requirements):
    """The files that `requirements` need, for that version of Python on this CPU."""
    folder = CACHE / f"{name}-wheels-{python}"
    with _alone(folder):
        if not folder.exists():
            shutil.rmtree(draft := f"{folder}.draft", ignore_errors=True)
            target = ["--python-version", python, "--only-binary=:all:"]
            run(sys.executable, "-m", "pip", "download", "-q", *target, "--dest", draft, *requirements)
            os.rename(draft, folder)
    return sorted(folder.iterdir())


def conda(name, *packages):
    """A prefix with conda-forge's packages."""
    folder = CACHE / f"conda-{name}"
    with _alone(folder):
        if not (done := folder / ".complete").exists():
            run(program("micromamba"), "create", "-qy", "--prefix", folder, "--channel", "conda-forge", *packages)
            done.touch()
    return folder


def unpacked(package):
    """The files of one package of this machine's Debian, without its dependencies."""
    folder = CACHE / f"deb-{package}"
    with _alone(folder):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as draft:
                run(program("apt-get"), "download", package, cwd=draft)
                run("dpkg-deb", "--extract", *Path(draft).glob("*.deb"), f"{draft}/files")
                os.rename(f"{draft}/files", folder)
    return folder


def extracted(arch, package):
    """A tar archive of Debian's package for that architecture. Nothing in it is run."""
    archive = CACHE / f"{package}-{arch}.tar"
    with _alone(archive):
        if not archive.exists():
            flags = ("--variant=extract", "--skip=check/qemu", f"--architectures={arch}", f"--include={package}")
            run(program("mmdebstrap"), "--quiet", *flags, "trixie", draft := f"{archive}.draft.tar")
            os.rename(draft, archive)
    return archive
