"""What nodes download after each kind of change to `cuda-vllm`, counted between real engines and a real registry."""

import contextlib
import json
import select
import shutil
import socket
import socketserver
import sys
import threading
import time

import yaml
from support import downloads
from support.engines import PrivateEngine
from support.images import NETWORK
from support.project import ROOT
from support.servers import Registry

from benchmarks.measure import Row

_PATCH = {
    "name": "marker",
    "why": "Stands for a fix.",
    "package": "vllm",
    "file": "version.py",
    "find": "def _prev_minor_version():",
    "insert_before": "PATCHED = 1",
}


class Counting(socketserver.ThreadingTCPServer):
    """Relays every connection to the registry, and counts the bytes that come back."""

    daemon_threads = True

    def __init__(self, registry):
        super().__init__(("127.0.0.1", 0), None)
        self.host, self.sent = f"127.0.0.1:{self.server_address[1]}", []
        self._registry = ("127.0.0.1", int(registry.host.rpartition(":")[2]))

    def finish_request(self, client, _):
        with socket.create_connection(self._registry) as server, contextlib.suppress(ConnectionError):
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(1 << 20):
                self.sent += [len(data)] * (ready is server)
                (client if ready is server else server).sendall(data)


def pulled(registry, tags, containerd):
    """The bytes that a new engine downloads for each tag, when it has only the one before."""
    with Counting(registry) as relay, PrivateEngine(containerd=containerd) as node:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        for before, tag in zip([None, *tags], tags, strict=False):
            relay.sent.clear()
            node.docker("pull", "-q", f"{relay.host}/{tag}")
            yield sum(relay.sent)
            if before:
                node.docker("rmi", f"{relay.host}/{before}")
        relay.shutdown()


class Nightlies:
    """Builds the recipe again after each change, like the image before, and pushes it."""

    def __init__(self, project, base, builder, registry):
        self._project, self._builder, self._registry = project, builder, registry
        self._target = ("cuda-vllm", "--base", base, "--network", NETWORK)
        # uv's cache would take as much disk as the image.
        site = project.write("without-cache.yaml", 'env: {UV_NO_CACHE: "1"}')
        self._env = builder.env | {"IMGKIT_SITE": str(site)}
        self.tags, self.changes = [], []

    def lock(self, *flags):
        self._project.run("lock", *self._target, *flags, env=self._env)

    def build(self, change, *flags):
        started, name = time.monotonic(), f"{self._registry.host}/cuda-vllm:{len(self.tags)}"
        like = ["--like", f"{self._registry.host}/{self.tags[-1]}"] if self.tags else []
        self._project.run("build", *self._target, "--no-verify", "--tag", name, *like, *flags, env=self._env)
        self._builder.docker("push", "-q", name)
        self.tags.append(name.partition("/")[2])
        self.changes.append(change)
        print(f"{name}, {change}: {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)
        if like:
            self._builder.docker("rmi", like[1], check=False)

    def upgrade(self, change, requirement):
        """On top of the last image, which saves installing the other 200 packages again."""
        last, name = (f"{self._registry.host}/cuda-vllm:{len(self.tags) - back}" for back in (1, 0))
        lines = f"FROM {last}\nUSER 0\nRUN pip install -q --no-cache-dir {requirement}\nUSER 10001:0\n"
        self._builder.docker("buildx", "build", "--network", NETWORK, "--load", "-t", "upgraded", "-", input=lines)
        self._project.run("repack", "upgraded", "--to", name, "--like", last, env=self._env)
        self.tags.append(name.partition("/")[2])
        self.changes.append(change)

    def forget(self):
        """Frees the disk of the steps' layers."""
        self._builder.docker("builder", "prune", "--force", "--all")

    def wheel_bytes(self, number):
        """The size of the wheels of the packages that this image has, and the one before had not."""
        pair = (f"{self._registry.host}/{tag}" for tag in self.tags[number - 1 : number + 1])
        found = json.loads(self._project.run("diff", *pair, "--from", "registry", "--json", code=None).out)
        moved = [each for each in found if each["section"] == "package" and each["after"]]
        wanted = [f"{each['name']}=={each['after']}" for each in moved]
        return sum(
            wheel.stat().st_size for each in wanted for wheel in downloads.wheels(each, "3.13", "--no-deps", each)
        )


def edit(path, old, new):
    text = path.read_text()
    assert old in text, f"{path} has no {old}"
    path.write_text(text.replace(old, new))


def patched_vllm(project):
    """Copies `cuda-vllm`, with a patch and a small package's pin. Returns the recipe's path."""
    shutil.copytree(ROOT / "recipes", project.folder / "recipes")
    path = project.folder / "recipes/cuda-vllm/recipe.yaml"
    recipe = yaml.safe_load(path.read_text())
    next(step["pip"] for step in recipe["steps"] if "pip" in step)["packages"].append("six==1.16.0")
    recipe["steps"].append({"patch": _PATCH})
    path.write_text(yaml.safe_dump(recipe, sort_keys=False))
    return path


def change_and_build(project, nightlies, path):
    nightlies.forget()
    nightlies.build("`--no-cache`, from the same lock", "--no-cache")
    edit(path, "PATCHED = 1", "PATCHED = 2")
    nightlies.build("an edit to a patch")
    edit(project.folder / "recipes/_shared/vllm_compat.py", "import functools", "import functools  # edited")
    nightlies.build("an edit to a shim")
    nightlies.forget()
    nightlies.upgrade("six 1.16 to 1.17", "six==1.17.0")
    nightlies.upgrade("vLLM 0.35 to 0.36", "vllm==0.36.0")


def rows(registry, nightlies):
    counts = [list(pulled(registry, nightlies.tags, containerd)) for containerd in (True, False)]
    listed = [
        Row(change, f"containerd store: {new / 1e6:,.2f} MB", f"older store: {old / 1e6:,.2f} MB")
        for change, new, old in zip(nightlies.changes, *counts, strict=True)
    ]
    yield from listed[:-1]
    wheels = nightlies.wheel_bytes(len(listed) - 1)
    yield listed[-1]._replace(result=f"{counts[0][-1] / wheels:.2f} times the {wheels / 1e6:.0f} MB of changed wheels")


def pulls(project, images):
    """This takes an hour and 60 GB of disk."""
    (folder := project.folder / "registry").mkdir()
    registry, path = Registry(folder), patched_vllm(project)
    try:
        with PrivateEngine(containerd=True) as builder:
            nightlies = Nightlies(project, registry.publish(images.debian, "debian:13"), builder, registry)
            nightlies.lock("--packages")
            nightlies.forget()
            nightlies.build("the first pull")
            change_and_build(project, nightlies, path)
        yield from rows(registry, nightlies)
    finally:
        registry.stop()


def pruned(project, images):
    name = project.recipe(name="rocblas", base=images.debian, steps=[{"apt": ["librocblas0"]}])
    project.run("build", name, "--no-verify")
    (folder := project.folder / "registry").mkdir()
    registry = Registry(folder)
    try:
        whole, slim = (f"{registry.host}/rocblas:{tag}" for tag in ("whole", "slim"))
        project.run("repack", f"imgkit/{name}", "--to", whole)
        project.run("repack", f"imgkit/{name}", "--to", slim, "--gpu", "MI250")
        project.run("fit", slim, "--gpu", "MI250")
        project.run("fit", slim, "--gpu", "gfx1030", code=1)
        project.run("fit", whole, "--gpu", "gfx1030")
        sizes = [project.run("size", each, "--json").json["bytes"] / 1e6 for each in (slim, whole)]
        work = "Debian's rocBLAS, pruned to the MI250"
        yield Row(f"{work}, unpacked", *(f"{each:,.0f} MB" for each in sizes), f"{sizes[1] - sizes[0]:,.0f} MB less")
        for store, containerd in (("containerd", True), ("older", False)):
            [less], [more] = (pulled(registry, [each.partition("/")[2]], containerd) for each in (slim, whole))
            yield Row(f"its pull, {store} store", f"{less / 1e6:,.0f} MB", f"{more / 1e6:,.0f} MB")
    finally:
        registry.stop()
