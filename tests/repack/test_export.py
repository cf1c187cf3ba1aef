"""The files that the engine gives a container of an image, and of its repacked twin."""

import io
import json
import random
import struct
import tarfile
from pathlib import Path

import pytest
from support.exports import RandomLayer, exported
from support.images import docker, unique
from support.layers import FOLDER, Made, tar
from support.packaged import installed

from imgkit import api
from imgkit.image.resolve import open_image
from imgkit.registry import labels

pytestmark = [pytest.mark.store, pytest.mark.usefixtures("project")]
# cap_net_raw=ep, as the kernel stores it.
CAPABILITY = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0).decode()


def twins(engine, made, **options):
    names = [f"imgkit/{unique()}:latest" for _ in range(2)]
    engine.load(iter([saved := tar(made.saved(names[0]))]))
    # The older store cannot export a layer that was written through a link.
    Path("saved.tar").write_bytes(saved)
    api.repack(names[0] if engine.has_containerd_store() else "saved.tar", names[1], **options)
    (before, linked), (after, links) = (exported(engine, name) for name in names)
    assert linked == links != set()
    docker("rmi", names[0])
    return before, after, names[1]


def with_base(*layers):
    return Made(*layers, pack=bytes, Labels={labels.TARGET: "a", labels.BASE: json.dumps({"target": "a", "layers": 2})})


@pytest.mark.parametrize("base", [False, True])
@pytest.mark.parametrize("seed", [1, *(pytest.param(each, marks=pytest.mark.slow) for each in range(2, 6))])
def test_random_layers_lose_nothing(engine, seed, base):
    """One image holds 200 cases. The stores differ on the mode of a folder that a layer only implies."""
    chance, layers, implied = random.Random(seed), [{}, {}, {}, {}, installed("large", size=5_000_000)], set()
    for number in range(200):
        for contents in layers[:4]:
            made = RandomLayer(chance, f"/case{number}", contents is layers[0])
            contents |= made.contents
            implied |= made.implied
    before, after = (
        {path: facts[:2] if path in implied and facts[0] == "folder" else facts for path, facts in view.items()}
        for view in twins(engine, with_base(*layers), base=base)[:2]
    )
    assert before == after


def test_attributes_capabilities_devices_and_odd_names_are_kept(engine):
    def member(name, **fields):
        info = tarfile.TarInfo(name)
        for field, value in fields.items():
            setattr(info, field, value)
        return info

    xattrs = {"SCHILY.xattr.security.capability": CAPABILITY, "SCHILY.xattr.user.note": "\udcff\0"}
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w", errors="surrogateescape") as archive:
        archive.addfile(member("ping", mode=0o4755, uid=3_000_000, pax_headers=xattrs))
        archive.addfile(
            member("ping2", mode=0o4755, uid=3_000_000, type=tarfile.LNKTYPE, linkname="ping", pax_headers=xattrs)
        )
        archive.addfile(member("null", type=tarfile.CHRTYPE, devmajor=1, devminor=3))
        archive.addfile(member("pipe", type=tarfile.FIFOTYPE))
        archive.addfile(
            member("empty", type=tarfile.DIRTYPE, mode=0o2770, gid=9, pax_headers={"SCHILY.xattr.user.a": "b"})
        )
        archive.addfile(member("é\n" + "long" * 50, type=tarfile.SYMTYPE, linkname="far" * 50))
    before, after, name = twins(engine, with_base({"/a": FOLDER}, {"/b": Path("a")}, data.getvalue()))
    entries = {each.entry.path: each.entry for each in open_image(name).tree()}
    assert before == after
    assert after["/ping"][-1]["SCHILY.xattr.security.capability"] == CAPABILITY
    assert json.loads(entries["/ping"].xattrs) == {"security.capability": CAPABILITY, "user.note": "\udcff\0"}
    assert (entries["/empty"].xattrs, entries["/null"].device) == ('{"user.a": "b"}', "3 1 3")
