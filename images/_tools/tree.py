from __future__ import annotations
import contextlib
import glob
import os
import stat
from typing import NamedTuple
from ..support import StepError
class Content(NamedTuple):
    data: bytes
    mode: int
class Tree:
    def __init__(self, root: str, changes: dict[str, Content | None] | None = None) -> None:
        self.root = os.path.realpath(root)
        self.changes = dict(changes or {})
    def fork(self) -> Tree:
        return Tree(self.root, self.changes)
    def path(self, name: str) -> str:
        path = os.path.realpath(os.path.join(self.root, name))
        if os.path.commonpath([self.root, path]) != self.root:
            raise StepError(f"{name} leads out of {self.root}")
        return path
    def read(self, name: str) -> Content | None:
        path = self.path(name)
        return self.changes[path] if path in self.changes else _read(path)
    def write(self, name: str, content: Content | None) -> None:
        self.changes[self.path(name)] = content
    def commit(self) -> None:
        drafts = {path: path + ".imgkit-new" for path, content in self.changes.items() if content}
        try:
            for path, content in self.changes.items():
                if content:
                    _write(drafts[path], content, like=path)
            for path in self.changes:
                if path in drafts:
                    os.replace(drafts[path], path)
                elif os.path.exists(path):
                    os.remove(path)
                _forget_bytecode(path)
        finally:
            for draft in drafts.values():
                with contextlib.suppress(OSError):
                    os.remove(draft)
def _read(path: str) -> Content | None:
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return Content(file.read(), stat.S_IMODE(os.fstat(file.fileno()).st_mode))
def _write(path: str, content: Content, like: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(content.data)
    with contextlib.suppress(OSError):
        os.chown(path, os.stat(like).st_uid, os.stat(like).st_gid)
    os.chmod(path, content.mode)
def _forget_bytecode(path: str) -> None:
    folder, name = os.path.split(path)
    if name.endswith(".py"):
        for cached in glob.glob(glob.escape(os.path.join(folder, "__pycache__", name[:-2])) + "*.pyc"):
            os.remove(cached)
