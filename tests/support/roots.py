"""A folder that stands for an image's root, and the probe with no container around it."""

import base64
import functools
import hashlib
import json
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from imgkit import api, vendors
from imgkit.checks.check import Scope
from imgkit.engine.image import Image
from imgkit.facts import stack
from imgkit.facts.overview import Overview
from imgkit.facts.request import Answer
from imgkit.guest.probe import worker
from imgkit.guest.probe.files import Folder
from imgkit.guest.probe.read import collective, shadows
from imgkit.guest.probe.read import stack as installed
from imgkit.guest.probe.run import collective as calling
from imgkit.guest.probe.run import shadows as asking
from imgkit.guest.probe.view import Python, View
from imgkit.image.resolve import open_image
from imgkit.registry import labels
from imgkit.rules.builtin import RULES
from imgkit.rules.runner import RuleRunner
from imgkit.verify.collect import entrypoint as startup
from imgkit.verify.collect import probe
from support.layers import Made
from support.project import Project, program, run

SITE = "/opt/venv/lib/python3.12/site-packages"
SYSTEM_SITE = "/usr/lib/python3/dist-packages"
PYTHON = Python(
    "3.12.0",
    ("/usr/lib/python3.12", SITE, SYSTEM_SITE),
    "x86_64-linux-gnu",
    (".cpython-312-x86_64-linux-gnu.so", ".abi3.so", ".so", ".py", ".pyc"),
)


@functools.cache
def compiled(source, soname="", needs=(), flags=(), version=""):
    """A library that needs no libc. Each of `needs` is a name, or the arguments of the library to link against."""
    with tempfile.TemporaryDirectory() as folder:
        argv = [program("gcc"), "-x", "c", "-", "-x", "none", "-shared", "-fPIC", "-nostdlib", "-Wl,--no-as-needed"]
        for number, each in enumerate(needs):
            Path(folder, f"{number}.so").write_bytes(compiled("", each) if isinstance(each, str) else compiled(*each))
            argv.append(f"{number}.so")
        Path(folder, "versions").write_text(f"{version} {{ global: *; }};")
        argv += [f"-Wl,-soname,{soname}"] * bool(soname) + ["-Wl,--version-script=versions"] * bool(version)
        run(*argv, *flags, "-o", "out", input=source, cwd=folder)
        return Path(folder, "out").read_bytes()


def nccl(code, soname="libnccl.so.2"):
    return compiled(f"int ncclGetVersion(int *v) {{ *v = {code}; return 0; }}", soname)


def ld_cache(*paths):
    """What ldconfig leaves once these libraries' folders are listed in ld.so.conf."""
    names, entries, start = b"", b"", 48 + 24 * len(paths)
    for path in map(os.fsencode, paths):
        at = start + len(names)
        entries += struct.pack("iIIIQ", 0x303, at + path.rindex(b"/") + 1, at, 0, 0)
        names += path + b"\0"
    header = struct.pack("20sII20x", b"glibc-ld.so.cache1.1", len(paths), len(names))
    return ld_conf(*map(os.path.dirname, paths)) | {"/etc/ld.so.cache": header + entries + names}


def ld_conf(*folders, name="vendor"):
    return {
        "/etc/ld.so.conf": "include ld.so.conf.d/*.conf\n",
        "/etc/ld.so.conf.d/x86_64-linux-gnu.conf": "# Multiarch support\n/usr/lib/x86_64-linux-gnu\n",
        f"/etc/ld.so.conf.d/{name}.conf": "".join(f"{each}\n" for each in folders),
    }


def python(folder="/usr"):
    """An interpreter, and enough of its standard library for imgkit to find it. Its version is that of this one."""
    name, elf = f"python{sys.version_info[0]}.{sys.version_info[1]}", (b"\x7fELF", 0o755)
    library = dict.fromkeys(
        (f"{folder}/lib/{name}/{each}.py" for each in ("os", "site", "subprocess", "ctypes", "http")), ""
    )
    return {f"{folder}/bin/python3": elf, **library}


def site_of(folder="/usr"):
    return f"{folder}/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"


def link(target):
    return Path(target)


def wheel(name, version, files=None, requires=(), site=SITE):
    """The files of an installed distribution."""
    files, info = files or {}, f"{name.replace('-', '_')}-{version}.dist-info"
    metadata = f"Name: {name}\nVersion: {version}\n" + "".join(f"Requires-Dist: {each}\n" for each in requires)
    digests = {path: hashlib.sha256(_bytes(content)).digest() for path, content in files.items()}
    record = "".join(
        f"{path},sha256={base64.urlsafe_b64encode(digest).decode()},\n" for path, digest in digests.items()
    )
    own = files | {f"{info}/METADATA": metadata, f"{info}/RECORD": record}
    return {f"{site}/{path}": content for path, content in own.items()}


def torch(version, says=None, files=None, **built):
    text = "".join(f"{name} = {value!r}\n" for name, value in {"__version__": says or version, **built}.items())
    return wheel("torch", version, {"torch/__init__.py": "", "torch/version.py": text, **(files or {})})


def deb(name, version, files):
    status = f"Package: {name}\nStatus: install ok installed\nVersion: {version}\n"
    return files | {"/var/lib/dpkg/status": status, f"/var/lib/dpkg/info/{name}:amd64.list": "\n".join(files)}


def apk(name, version, files, origin=""):
    listed = "".join(f"F:{os.path.dirname(path)[1:]}\nR:{os.path.basename(path)}\nZ:Q1=\n" for path in files)
    entry = f"C:Q1=\nP:{name}\nV:{version}\nA:x86_64\no:{origin or name}\n{listed}\n"
    return files | {"/lib/apk/db/installed": entry}


def conda(name, version, files, prefix="/usr", build="h1_0", channel="conda-forge"):
    record = {"channel": channel, "subdir": "linux-64", "files": [os.path.relpath(path, prefix) for path in files]}
    return files | {f"{prefix}/conda-meta/{name}-{version}-{build}.json": json.dumps(record)}


def _bytes(content):
    return content.encode() if isinstance(content, str) else content


class Root:
    """`contents` has, by path, a text, bytes, a link, or one of the first two with a mode; and by $NAME, ENV."""

    def __init__(self, folder, contents):
        self.folder, self.env = Path(folder), {name[1:]: value for name, value in contents.items() if name[0] == "$"}
        for name, content in contents.items():
            if name[0] == "/":
                path = self.folder / name[1:]
                path.parent.mkdir(parents=True, exist_ok=True)
                if isinstance(content, Path):
                    path.symlink_to(content)
                else:
                    content, mode = content if isinstance(content, tuple) else (content, 0o644)
                    path.write_bytes(_bytes(content))
                    path.chmod(mode)
        self.view = View(Folder(str(folder)), self.env, PYTHON)

    def answer(self, request):
        """The gatherer's arguments and facts go through JSON, as they do on their way to a container and back."""
        question = request.question
        call = worker.loads(question.call)
        copies = functools.partial(collective.gather, ask=self._ask)
        calls = {calling.gather: copies, calling.gather_stack: functools.partial(installed.gather, copies_of=copies)}
        calls[asking.gather] = functools.partial(shadows.gather, ask=self._ask_versions)
        gatherer = question.gatherer if question.reads else calls[question.gatherer]
        facts = gatherer(self.view, *call["args"], **call["kwargs"])
        return Answer(question.decode(json.loads(json.dumps(facts, default=vars))))

    def _ask(self, path, symbol, folders):
        return calling.ask(f"{self.folder}{path}", symbol, [f"{self.folder}{each}" for each in folders])

    def _ask_versions(self, path, functions):
        return asking.ask(f"{self.folder}{path}", functions)

    def _try(self, request):
        """This machine's shell stands for the image's."""
        shell, *words = request.question.argv
        ran = run(
            program(Path(shell).name),
            *(f"{self.folder}{each}" if each[:1] == "/" else each for each in words),
            check=False,
        )
        return Answer(exit=ran.returncode, stderr=ran.stderr)

    def overview(self, platform=None, command=(), user="", workdir="/", **more):
        known = vendors.builtin()
        facts = self.answer(stack.request(known)).facts
        config = {"Labels": {labels.PLATFORM: platform}, "Env": [f"{name}={each}" for name, each in self.env.items()]}
        config["User"] = user
        image = Image.inspected({"Id": "0" * 64, "Architecture": "amd64", "RootFS": {}, "Size": 0, "Config": config})
        started = self.answer(startup.request(command, workdir, user, known)).facts
        started = startup.parsed(started, lambda asked: [self._try(each) for each in asked])
        seen = stack.read(facts, image, {}, known)
        return Overview(**{"stack": seen, "installed": facts, "start": started, "known": known, "recorded": (), **more})

    def findings(self, **keys):
        """What all the rules find."""
        image = self.overview(**keys)
        inquiry = RuleRunner(RULES.values(), image.known)
        self._assert_read_alike([stack.request(image.known), *inquiry.requests])
        return inquiry.findings(image, self.answer)

    def _assert_read_alike(self, requests):
        """As a layer, the same files give the same facts."""
        data = subprocess.check_output(["tar", "-C", self.folder, "-c", "."])
        opened = open_image(Made(data, pack=bytes).write(Path(f"{self.folder}.image")))
        questions, tree = [each.question for each in requests if each.question.reader], opened.tree()

        def facts(files):
            view = View(files, self.env, self.view.python)
            return [each.reader(view, *each.args, **each.kwargs) for each in questions]

        assert opened.settled(lambda: facts(tree)) == facts(self.view.files)


def load_checks(folder, checks, platform="cpu", files=None):
    """Each as a recipe loads it, and their scope."""
    Project(folder).recipe(base="scratch", platform=platform, checks=checks, files=files)
    recipe = api.load(folder / "recipes/app")
    return recipe.checks, Scope(recipe.platform, vendors.builtin())


def misses(comparisons, advisory=False):
    return " | ".join(each.observed for each in comparisons if not each.ok and each.advisory == advisory)


def probe_here(folder, requests, python=sys.executable, entrypoint=()):
    """The real probe, on this machine's own root."""
    for name, data in probe.files(requests, entrypoint).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    ran = subprocess.run(
        probe.argv(str(python), str(folder)), capture_output=True, text=True, cwd=folder, env={"PATH": os.defpath}
    )
    return probe.answers(ran.stdout, requests, Answer(error=ran.stderr))


@pytest.fixture
def root(tmp_path_factory):
    return lambda contents: Root(tmp_path_factory.mktemp("root"), contents)
