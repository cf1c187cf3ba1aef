"""git, as the maker and the merger of diffs."""

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from imgkit.guest.tools.text import decode, encode
from imgkit.guest.tools.tree import Content
from imgkit.util.errors import UsageError

DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv")
SIDES = ("upstream", "before", "patch")


def run(folder: Path, *arguments: str | bytes, worst: int = 1) -> bytes:
    """Its output. An exit code up to `worst` tells of differences or conflicts, and is no failure."""
    argv = ["git", "-c", "core.quotePath=false", *arguments]
    try:
        done = subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise UsageError(f"cannot run git: {error.strerror}") from None
    if not 0 <= done.returncode <= worst:
        raise UsageError(f"git failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def merge(upstream: str, before: str, patched: str) -> str:
    """Both changes to `before`. Where they touch the same lines, all three texts stand between conflict markers."""
    with tempfile.TemporaryDirectory() as folder:
        for side, text in zip(SIDES, (upstream, before, patched), strict=True):
            Path(folder, side).write_bytes(encode(text))
        return decode(run(Path(folder), "merge-file", "--stdout", "--diff3", *SIDES, worst=127))


def diff(before: Mapping[str, Content], after: Mapping[str, Content], context: int, strip: int) -> bytes:
    """Between two sets of files, with `strip` folders before each name."""
    with tempfile.TemporaryDirectory() as folder:
        store, trees = Path(folder), []
        run(store, "init", "--quiet", "--bare", "--template=", "git")
        (store / "git/info").mkdir()
        (store / "git/info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
        for side, files in (("a", before), ("b", after)):
            (store / side).mkdir()
            for name, content in files.items():
                (path := store / side / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.data)
                path.chmod(0o755 if content.mode & 0o100 else 0o644)
            run(store / side, "--git-dir=../git", "--work-tree=.", "add", "--all", "--force", worst=0)
            trees.append(run(store, "--git-dir=git", "write-tree", worst=0).strip())
        prefixes = [f"--src-prefix={'a/' * strip}", f"--dst-prefix={'b/' * strip}"]
        return run(store, "--git-dir=git", *DIFF, "--find-renames", f"-U{context}", *prefixes, *trees)
