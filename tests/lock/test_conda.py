"""The `conda` step and its lock, with the real micromamba and a channel on loopback."""

import hashlib
import io
import json
import shutil
import tarfile

import pytest
from support.images import inside, make, unique
from support.project import program
from support.servers import Handler, serving

from imgkit import api


class Channel:
    def __init__(self):
        self.files, self.records = {}, {}

    def publish(self, name, version, *depends, text=""):
        about = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": depends}
        about |= {"subdir": "noarch", "noarch": "generic"}
        members = {"info/index.json": json.dumps(about), "info/files": name, name: text or version}
        with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:bz2") as tar:
            for path, content in members.items():
                (info := tarfile.TarInfo(path)).size = len(content)
                tar.addfile(info, io.BytesIO(content.encode()))
        self.files[file := f"{name}-{version}-0.tar.bz2"] = data.getvalue()
        self.records[file] = about | {"md5": hashlib.md5(data.getvalue()).hexdigest(), "size": len(data.getvalue())}

    def answer(self, request):
        *_, subdir, file = request.path.split("/")
        if file == "repodata.json":
            listed = {"info": {"subdir": subdir}, "packages": self.records if subdir == "noarch" else {}}
            return request.reply(200, json.dumps(listed).encode(), {"Cache-Control": "max-age=0"})
        return request.reply(200, self.files[file]) if file in self.files else request.reply(404)


@pytest.fixture
def channel():
    class Serving(Handler):
        def do_GET(self):
            made.answer(self)

        do_HEAD = do_GET

    made = Channel()
    with serving(Serving) as host:
        made.url = f"http://{host}/{unique()}"
        yield made


@pytest.fixture(scope="module")
def with_micromamba(debian, workshop):
    """It has no Python."""
    name = unique()
    (folder := workshop / "recipes" / name).mkdir(parents=True)
    shutil.copy(program("micromamba"), folder)
    return make(workshop, name, base=debian, steps=[{"copy": {"local": "micromamba", "to": "/usr/local/bin/"}}])


def test_a_lock_holds_the_exact_files_until_it_is_updated(project, channel, with_micromamba):
    app, library = (f"{name}_{unique()}" for name in ("app", "library"))
    channel.publish(library, "1")
    channel.publish(app, "1", library)
    name = project.recipe(
        name=unique(), base=with_micromamba, steps=[{"conda": {"packages": [app], "channels": [channel.url]}}]
    )

    def built():
        project.run("build", name, "--network", "host")
        return inside(f"imgkit/{name}", "cat", f"/opt/env/{app}", f"/opt/env/{library}")

    project.run("lock", name, "--packages", "--network", "host")
    lock = json.loads((project.folder / "images" / name / "lock.json").read_text())
    [step] = lock["variants"]["default"]["packages"]["amd64"]
    assert (lock["format"], step["versions"]) == (3, {app: "1", library: "1"})
    assert [each.partition("#")[0] for each in step["files"]] == [
        f"{channel.url}/noarch/{each}-1-0.tar.bz2" for each in (library, app)
    ]

    channel.publish(library, "2")
    channel.publish(app, "2", library)
    assert built() == "11"
    project.run("verify", name, "--locked")
    project.run("lock", name, "--update-package", library, "--network", "host")
    assert "as locked" in project.run("verify", name, "--locked", code=1).out
    assert built() == "12"


def test_an_image_with_no_conda_or_with_that_environment_is_refused_by_name(project, tiny, with_micromamba):
    for base, steps, said in (
        (tiny, [], "no micromamba, mamba or conda"),
        (with_micromamba, [{"run": "mkdir -p /opt/env/conda-meta"}], "/opt/env is an environment already"),
    ):
        [result] = api.build([project.load(base=base, steps=[*steps, {"conda": ["python"]}])])
        assert said in result.error


@pytest.mark.slow
def test_conda_forges_python_is_locked_and_becomes_the_images(project, with_micromamba):
    keys = {"env": {"PATH": "/opt/env/bin:$PATH"}, "checks": [{"python": "six"}]}
    name = project.recipe(name=unique(), base=with_micromamba, steps=[{"conda": ["python=3.12", "six"]}], **keys)
    project.run("lock", name, "--packages")
    assert project.run("build", name, "--json").json[0]["report"]["stack"]["python"].startswith("3.12")
