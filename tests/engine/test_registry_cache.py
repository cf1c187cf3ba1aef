"""The compile tells a server on this host each time that it runs, so no engine's word is taken for it."""

import contextlib
import socket
import socketserver
import threading

import pytest
from support.engines import PrivateEngine
from support.images import make, unique
from support.project import program, run
from support.servers import Handler, log_in, serving


@pytest.fixture
def compiles():
    """The names of those that have run, and the step for a name."""

    class Counting(Handler):
        def do_GET(self):
            ran.append(self.path[1:])
            self.reply(200)

    ran = []
    with serving(Counting) as host:
        yield ran, lambda name: {"run": f"wget -qO- http://{host}/{name} && echo $RANDOM$$ > /{name}"}


@pytest.fixture
def edit(project, tiny, registry, compiles):
    """Writes a recipe with a compile in a builder stage, one in the last stage, and a late step below each."""
    base, step = registry.publish(tiny, "base:1"), compiles[1]

    def write(late, last="true"):
        stages = {"make": {"base": base, "steps": [step("staged"), {"run": f"echo {late} >> /staged"}]}}
        copy = {"copy": {"stage": "make", "from": "/staged", "to": "/staged"}}
        checks = [{"file": {"path": "/staged", "contains": late}}, {"file": "/main"}]
        project.recipe(base=base, stages=stages, steps=[step("main"), copy, {"run": last}], checks=checks)

    return write


def build(project, engine, *flags, command=("build", "app"), **options):
    """As on a runner that has no state."""
    env = engine.env | {"XDG_STATE_HOME": str(project.folder.parent / unique())}
    return project.run(*command, "--network", "host", *flags, env=env, **options)


def empty(engine):
    engine.docker("system", "prune", "--all", "--force")
    assert engine.docker("images", "--quiet") == ""


@pytest.mark.store
@pytest.mark.slow
def test_an_edit_to_a_late_step_compiles_nothing_on_an_empty_engine(project, edit, compiles, protected_registry):
    ran, cache = compiles[0], ("--cache", f"{protected_registry.host}/team/cache")
    with PrivateEngine() as first, PrivateEngine() as second:
        edit("one", last="false")
        assert "exit code 1" in build(project, first, *cache, code=4).err
        assert sorted(ran) == ["main", "staged"]
        edit("two")  # what the failed build had finished is kept
        assert "cache was not" not in build(project, second, *cache).err
        empty(first)
        edit("three")  # and so is what the second only read
        build(project, first, *cache, command=("nightly", "--to", f"{protected_registry.host}/team"))
        assert sorted(ran) == ["main", "staged"]
        assert first.docker("images", "--quiet", cache[1]) == ""
        for engine, late, last in ((second, "three", "echo a"), (first, "three", "echo b"), (second, "four", "true")):
            empty(engine)
            edit(late, last)  # a stage that is only read keeps its cache too
            build(project, engine, *cache)
            assert sorted(ran) == ["main", "staged"]

        empty(second)
        for tag in protected_registry.tags("team/cache"):
            for layer in protected_registry.ask("GET", f"team/cache/manifests/{tag}").json()["layers"]:
                protected_registry.ask("DELETE", f"team/cache/blobs/{layer['digest']}")
        build(project, second, *cache)  # a registry that has lost the layers costs a compile, and no more
        assert sorted(ran) == ["main", "main", "staged", "staged"]
        build(project, second, *cache, "--no-cache")
        assert len(ran) == 6


@pytest.mark.store
def test_a_cache_that_refuses_the_login_is_a_warning(project, tiny, protected_registry, docker_config):
    log_in(docker_config, protected_registry.host, "wrong-password")
    project.recipe(base=tiny, steps=[{"run": f"echo {unique()} > /a"}], checks=[{"file": "/a"}])
    shown = project.run("build", "app", "--cache", f"{protected_registry.host}/cache").err
    assert all(f"the cache was not {what}" in shown for what in ("read", "written")), shown
    assert "wrong-password" not in shown


def test_what_cannot_be_a_cache_or_a_builder_is_refused(project, tiny, docker_config):
    project.recipe(base=tiny)
    for flags, reason in {
        ("--cache", "127.0.0.1:1/cache:tag"): "names a repository",
        ("--cache", "imgkit/cache"): "names a repository",
        ("--cache", "127.0.0.1:1/cache", "--builder", "classic"): "needs BuildKit",
        ("--builder", "none"): "no builder is named 'none'",
    }.items():
        assert reason in project.run("build", "app", *flags, code=2).err


@pytest.fixture
def remote_builder(docker_config):
    """buildx's `remote` driver, on a port that leads to the BuildKit of an engine which imgkit knows nothing of."""
    program("docker-buildx")

    def pump(source, sink):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_RDWR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as inner:
                inner.connect(far.host.removeprefix("unix://"))
                inner.sendall(b"POST /grpc HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n")
                head = b""
                while not head.endswith(b"\r\n\r\n"):
                    head += inner.recv(1)
                threading.Thread(target=lambda: quietly(pump, inner, self.request), daemon=True).start()
                quietly(pump, self.request, inner)

    def quietly(work, *arguments):
        with contextlib.suppress(OSError):
            work(*arguments)

    with PrivateEngine(containerd=True) as far, socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        run(
            "docker", "buildx", "create", "--name=far", "--driver=remote", f"tcp://127.0.0.1:{server.server_address[1]}"
        )
        yield far
        server.shutdown()


@pytest.mark.store
@pytest.mark.slow
def test_a_remote_builders_image_is_verified_here(project, tiny, edit, compiles, remote_builder, protected_registry):
    flags = ("--builder", "far", "--network", "host", "--cache", f"{protected_registry.host}/cache")
    edit("one", last="echo the last words; exit 7")
    failure = project.run("build", "app", *flags, code=4).err
    assert "the last words; exit 7' failed: exit code 7\n  | the last words" in failure
    assert "recipe.yaml:" in failure
    empty(remote_builder)
    edit("two")
    [built] = project.run("build", "app", *flags, "--tag", f"imgkit/{unique()}", "--json").json
    assert sorted(compiles[0]) == ["main", "staged"]
    assert built["report"]["passed"]
    assert False in [step["cached"] for step in built["report"]["steps"]]

    project.recipe(base=make(project.folder, base=tiny, steps=[{"run": f"touch /{unique()}"}]))
    assert "only the engine has" in project.run("build", "app", *flags, code=2).err


def test_a_remote_builder_gets_the_secrets_and_the_projects_files(project, tiny, registry, remote_builder):
    project.write("data/word", "from the project")
    steps = [
        {"copy": {"local": "../../data", "to": "/data"}},
        {"run": "wc -c < /run/secrets/key > /n", "secrets": ["key"]},
    ]
    checks = [{"file": {"path": "/data/word", "contains": "project"}}, {"file": {"path": "/n", "contains": "11"}}]
    keys = {"base": registry.publish(tiny, "base:1"), "secrets": {"key": {"env": "KEY"}}, "steps": steps}
    project.recipe(**keys, checks=[*checks, {"file": "/none"}])
    flags = ("--builder", "far", "--tag", tag := f"imgkit/{unique()}", "--json")
    [built] = project.run("build", "app", *flags, env={"KEY": "eleven byte"}, code=1).json
    assert [each["name"] for each in built["report"]["results"] if each["status"] == "failed"] == ["file /none"]
    assert run("docker", "images", "--quiet", tag) == ""
