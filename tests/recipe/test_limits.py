import io
import resource
import tarfile
import zipfile

import pytest

from imgkit.guest.support import StepError
from imgkit.guest.tools import archive
from imgkit.util import limits

_ALIASES = "x-0: &a0 [x, x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 31))
_VARS = "vars:\n  v0: xxxxxxxx\n" + "".join(f"  v{n}: {('${{ v%d }}' % (n - 1)) * 10}\n" for n in range(1, 20))  # noqa: UP031


def _cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (300 * limits.MIB,) * 2)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        pytest.param("#" * limits.RECIPE_BYTES, "larger than", id="size"),
        pytest.param("x-a: " + "[" * 100_000, "nest", id="endless nesting"),
        pytest.param("x-a: " + "[" * 40 + "]" * 40, "nested more than", id="nesting"),
        pytest.param(_ALIASES, "with its aliases expanded", id="aliases"),
        pytest.param(_VARS, "vars expand to more than", id="vars"),
        pytest.param("x-a: &a [*a]", "names no anchor", id="a list that holds itself"),
        pytest.param("labels: {a: " + "x" * (limits.LINE_BYTES + 1) + "}", "longer than", id="line"),
        pytest.param("steps: [file: {from: huge, to: /a}]", "embeds more than", id="embedded"),
    ],
)
def test_past_a_limit_it_refuses_under_a_memory_cap(project, text, said):
    project.recipe("base: x\n" + text)
    with open("recipes/app/huge", "wb") as file:
        file.truncate(10 << 30)
    assert said in project.run("render", "app", code=2, preexec_fn=_cap_memory).err


def _tar(path, *members):
    with tarfile.open(path, "w") as tar:
        for name, kind, link in members:
            info = tarfile.TarInfo(name)
            info.type, info.linkname = kind, link
            tar.addfile(info, io.BytesIO())


@pytest.mark.parametrize(
    "members",
    [
        [("../escaped", tarfile.REGTYPE, "")],
        [("{outside}/escaped", tarfile.REGTYPE, "")],
        [("link", tarfile.SYMTYPE, ".."), ("link/escaped", tarfile.REGTYPE, "")],
        [("link", tarfile.SYMTYPE, "../escaped"), ("link", tarfile.REGTYPE, "")],
        [("copy", tarfile.LNKTYPE, "../archive")],
        [("device", tarfile.CHRTYPE, "")],
    ],
)
def test_a_tar_cannot_reach_outside_its_folder(tmp_path, members):
    _tar(tmp_path / "archive", *((name.format(outside=tmp_path), *rest) for name, *rest in members))
    (tmp_path / "into").mkdir()
    with pytest.raises(StepError, match=r"outside its folder|device"):
        archive.unpack(str(tmp_path / "archive"), str(tmp_path / "into"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["archive", "into"]


def test_a_zip_cannot_reach_outside_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "archive", "w") as zipped:
        zipped.writestr("../escaped", "")
    with pytest.raises(StepError, match="outside its folder"):
        archive.unpack(str(tmp_path / "archive"), str(tmp_path / "into"))
    assert not (tmp_path / "escaped").exists()
