"""Small disks, which a test can fill."""

import contextlib
import os
import shutil

import pytest

from support.project import run

PAGE, MB = 4096, 1_000_000


@pytest.fixture
def small_disk(tmp_path):
    """Mounts one of that size, by default on a new folder."""
    if os.geteuid():
        pytest.skip("only root can mount a disk")
    with contextlib.ExitStack() as stack:

        def mount(size, folder=None):
            (folder := folder or tmp_path / f"disk-{os.urandom(4).hex()}").mkdir(parents=True)
            run("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder)
            stack.callback(run, "umount", "--lazy", folder)
            return folder

        yield mount


def leave_room(disk, room):
    """Makes the disk smaller or larger, so that this many bytes are free."""
    if not shutil.disk_usage(disk).used:  # a size of 0 would mean no limit
        (disk / "filler").write_bytes(bytes(PAGE))
    run("mount", "-o", f"remount,size={shutil.disk_usage(disk).used + room}", disk)
