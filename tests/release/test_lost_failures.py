"""An image passes, and later fails. Whatever else goes wrong then, the pass does not release it."""

import contextlib
import os
from datetime import datetime, timedelta

import pytest
from support.disks import leave_room
from support.images import docker, unique
from support.reports import after
from support.servers import Handler, proxy, serving
from support.signing import crane

from imgkit import api
from imgkit.registry.reference import Reference
from imgkit.util.files import state_folder
from imgkit.verify import report


class Flaky:
    """An image in a registry, whose one check asks a server of the test. It has passed, here and in the registry."""

    def __init__(self, project, registry, monkeypatch):
        self.project, self.registry, self._patch = project, registry, monkeypatch
        self.status, self.meanwhile, self.path = 200, lambda: None, unique()

    def publish(self, tiny, server):
        checks = [{"command": f"wget -Y off -qO- http://{server}/", "name": "asks"}]
        self.recipe = self.project.load(name=self.path, base=tiny, env={"BUILD": unique()}, checks=checks)
        [built] = api.build([self.recipe], api.BuildOptions(verify=False))
        self.name = self.registry.publish(built.image, f"{self.path}:nightly")
        api.attach(self.verify(200))

    def verify(self, status, name=None):
        self.status = status
        return api.verify(self.recipe, name or self.name, network="host")

    def fail(self, *flags, **options):
        self.status = 500
        return self.project.run("verify", self.path, "--image", self.name, "--network", "host", *flags, **options)

    @contextlib.contextmanager
    def elsewhere(self, minutes=0):
        """On another machine, whose clock is that much ahead."""

        class Skewed(datetime):
            @classmethod
            def now(cls, zone=None):
                return datetime.now(zone) + timedelta(minutes=minutes)

        with self._patch.context() as patch:
            patch.setenv("XDG_STATE_HOME", str(self.project.folder / unique()))
            patch.setattr(report, "datetime", Skewed)
            yield

    def refusal(self, image=True):
        to = f"{self.registry.host}/{self.path}/out"
        try:
            api.release(self.recipe, api.ReleaseOptions(repository=to, version="1", image=image and self.name))
        except api.ReleaseError as error:
            return str(error)
        return ""


@pytest.fixture
def flaky(project, tiny, shared_registry, docker_config, monkeypatch):
    class Answering(Handler):
        def do_GET(self):
            made.meanwhile()
            self.reply(made.status)

    made = Flaky(project, shared_registry, monkeypatch)
    with serving(Answering) as server:
        made.publish(tiny, server)
        yield made
    docker("rmi", made.name, made.recipe.tag, check=False)


def test_a_failure_is_attached_though_the_state_folder_cannot_be_written(project, flaky):
    blocked = project.write("file", "")
    ran = flaky.fail("--attach", env={"XDG_STATE_HOME": str(blocked)}, code=None)
    assert "failed: asks" in flaky.refusal()
    assert (ran.code, "does not keep the report" in ran.err) == (1, True)


def test_a_failure_is_attached_though_its_junit_file_cannot_be_written(project, flaky):
    with flaky.elsewhere():
        flaky.fail("--attach", "--junit", project.write("file", "") / "checks.xml", code=2)
    assert "failed: asks" in flaky.refusal()


def test_a_failure_of_a_published_image_is_attached_unless_that_is_turned_off(flaky):
    for flags, is_refused in ((["--no-attach"], False), ([], True)):
        with flaky.elsewhere():
            flaky.fail(*flags, code=1)
        assert ("failed: asks" in flaky.refusal()) == is_refused


def test_a_failure_under_a_local_name_is_attached_and_the_advice_clears_it(project, flaky):
    docker("tag", flaky.name, local := f"imgkit/{unique()}")
    flaky.status = 500
    with flaky.elsewhere():
        project.run("verify", flaky.path, "--image", local, "--network", "host", code=1)
    advised, flaky.status = flaky.refusal().split("`")[1].split()[1:], 200
    with flaky.elsewhere():
        project.run(*advised, "--network", "host")
    assert flaky.refusal() == ""


def test_a_failure_of_other_checks_is_not_attached_unasked(project, flaky):
    with flaky.elsewhere():
        project.recipe(name=flaky.path, checks=[{"file": "/absent"}])
        assert "stored" not in flaky.fail(code=1).err
    assert flaky.refusal() == ""


def test_a_failure_where_a_release_came_from_stops_a_release_of_that_release(flaky):
    assert flaky.refusal() == ""
    with flaky.elsewhere():
        api.attach(flaky.verify(500))
    flaky.name = f"{flaky.registry.host}/{flaky.path}/out:1"
    with flaky.elsewhere():
        assert "failed: asks" in flaky.refusal()


def test_a_failure_beside_a_nightly_stops_the_release_of_a_copy_of_it(project, tiny, shared_registry, docker_config):
    prefix, base = f"{shared_registry.host}/{unique()}", shared_registry.publish(tiny, f"{unique()}:1")
    [night] = api.nightly([recipe := project.load(name=unique(), base=base, checks=[{"file": "/bin"}])], prefix)
    api.attach(after(night.report, passed=False, reference=night.image))
    crane("copy", night.image, copy := f"{prefix}/copy:1")
    with pytest.raises(api.ReleaseError, match=r"the verification of .* failed"):
        api.release(recipe, api.ReleaseOptions(repository=f"{prefix}/out", version="1", image=copy))


def test_a_nightly_that_fails_the_published_image_says_so_in_the_registry(
    project, tiny, shared_registry, docker_config
):
    name, prefix = unique(), f"{shared_registry.host}/{unique()}"
    base = shared_registry.publish(tiny, f"{unique()}:1")
    for checks in ([{"file": "/bin"}], [{"file": "/bin"}, {"file": "/absent"}]):
        api.nightly([project.load(name=name, base=base, checks=checks)], prefix, bisect=False)
    assert [each.verdict for each in api.releases(f"{prefix}/{name}").nightlies] == ["failed"]


@pytest.mark.slow
def test_nothing_runs_whose_failure_could_be_kept_nowhere(project, flaky):
    asked = []
    flaky.meanwhile = lambda: asked.append(True)
    ran = flaky.fail(env={"XDG_STATE_HOME": str(project.write("file", ""))}, code=2)
    assert (asked, "cannot write" in ran.err) == ([], True)


@pytest.mark.slow
def test_a_failure_that_a_full_disk_cannot_hold_stops_the_release(flaky, small_disk, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(disk := small_disk("1m")))
    flaky.meanwhile = lambda: leave_room(disk, 0)
    with pytest.raises(api.UsageError, match="No space left"):
        flaky.verify(500)
    assert "may hold a failed report" in flaky.refusal()


def test_a_report_that_is_cut_short_stops_the_release_until_a_new_pass(flaky):
    before = set(state_folder().glob("reports/*/*"))
    flaky.verify(500)
    [newest] = set(state_folder().glob("reports/*/*")) - before
    os.truncate(newest, 100)
    assert f"{newest} may hold a failed report" in flaky.refusal()
    assert api.build([flaky.recipe])[0].exit_code == 1  # it verifies again, and has no network
    flaky.verify(200)
    assert flaky.refusal() == ""


def test_no_clock_decides_which_report_counts(flaky):
    with flaky.elsewhere(minutes=-2):
        api.attach(flaky.verify(500))
    assert "failed: asks" in flaky.refusal()
    with flaky.elsewhere(minutes=-4):
        api.attach(flaky.verify(200))
    assert flaky.refusal() == ""


@pytest.mark.slow
@pytest.mark.store
def test_a_failure_is_attached_though_the_tag_has_moved_meanwhile(flaky, tiny):
    with flaky.elsewhere():
        failed = flaky.verify(500)
        flaky.name = f"{flaky.name.rpartition(':')[0]}@{flaky.registry.digest(flaky.path, 'nightly')}"
        moved = flaky.registry.publish(tiny, f"{flaky.path}:other")
        crane("tag", moved, "nightly")
        api.attach(failed)
    assert "failed: asks" in flaky.refusal()


@pytest.mark.slow
def test_a_registry_that_holds_the_image_and_does_not_answer_stops_the_release(engine, flaky):
    with proxy(flaky.registry) as host:
        docker("tag", flaky.name, gone := f"{host}/{flaky.path}/gone:1")
        engine.push(Reference.parse(gone))
    assert "where a failed report may be" in flaky.refusal(image=None)
    docker("rmi", gone)
    assert flaky.refusal(image=None) == ""
