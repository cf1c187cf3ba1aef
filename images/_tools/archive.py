from __future__ import annotations
import os
import shutil
import stat
import tarfile
import zipfile
from typing import IO
from ..support import StepError
def unpack(archive: str, folder: str) -> bool:
    folder = os.path.realpath(folder)
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            for member in tar:
                _tar_member(tar, member, folder)
    elif zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                path = _inside(folder, info.filename)
                if info.is_dir():
                    os.makedirs(path, exist_ok=True)
                else:
                    _write(path, zipped.open(info), info.external_attr >> 16)
    else:
        return False
    return True
def _tar_member(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: str) -> None:
    path = _inside(folder, member.name)
    if member.isdir():
        os.makedirs(path, exist_ok=True)
    elif member.issym():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(member.linkname, path)
    elif member.islnk():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        shutil.copy2(_inside(folder, member.linkname), path)
    elif member.isfile():
        source = tar.extractfile(member)
        assert source
        _write(path, source, member.mode)
        os.utime(path, (member.mtime, member.mtime))
    else:
        raise StepError(f"the archive holds a device or pipe: {member.name}")
def _inside(folder: str, name: str) -> str:
    path = os.path.realpath(os.path.join(folder, name))
    if os.path.commonpath([folder, path]) != folder:
        raise StepError(f"the archive would write outside its folder: {name}")
    return path
def _write(path: str, source: IO[bytes], mode: int) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with source, open(path, "wb") as file:
        shutil.copyfileobj(source, file, 1 << 20)
    os.chmod(path, 0o755 if mode & stat.S_IXUSR else 0o644)
