"""Releases, a nightly run and verifications write to one repository at once, each behind a link with random delays."""

import contextlib
import functools
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from support import dialects
from support.images import docker, unique
from support.releasing import digest
from support.servers import proxy
from support.signing import cosign

from imgkit import api
from imgkit.registry import artifacts
from imgkit.registry.client import Registries
from imgkit.registry.reference import Reference
from imgkit.release import attest, evidence, records


def slow_link(rng):
    """A tag's write is what can undo another's, so that is often held for as long as many requests take."""

    def intercept(request):
        is_held = dialects.writes(request, "[^:]*") and rng.random() < 0.3
        time.sleep(rng.uniform(0, 0.5 if is_held else 0.004))

    return intercept


class Race:
    """An even seed has the referrers API. Every fifth signs, and every fourth pair has two images for one version."""

    def __init__(self, desk, stack, seed, built, key):
        self.desk, self.stack, self.rng = desk, stack, random.Random(seed)
        self.dialect = [] if seed % 2 else [dialects.Referrers()]
        self.key = key if seed % 5 == 1 else None
        self.host = stack.enter_context(proxy(desk.registry, *self.dialect))
        desk.repository = f"{seed}/app"
        self.repository = Reference.parse(f"{self.host}/{desk.prefix}/{desk.repository}")

        source = Reference.parse(built)
        Registries().copy(source, Registries().manifest(source), self.repository._replace(registry=source.registry))
        self.built = str(self.repository.at(source.digest))
        api.attach(desk.report(self.built))
        others = [desk.verified(self.host, tag=f"candidate-{each}", repository=desk.repository) for each in "ab"]
        versions = ["1.0", "2.0", "2.0" if seed // 2 % 4 == 3 else "3.0"]
        self.rng.shuffle(versions)
        self.releases = list(zip([self.built, *others], versions, strict=True))
        self.reports = [desk.report(self.built), desk.report(others[0], self.rng.choice(["passed", "failed"]))]

    def run(self):
        """Each release's refusal, or nothing."""
        works = [functools.partial(self._release, *each) for each in self.releases]
        works += [functools.partial(self._attach, report) for report in self.reports] + [self._nightly]
        links = [proxy(self.desk.registry, slow_link(random.Random(self.rng.random())), *self.dialect) for _ in works]
        hosts = map(self.stack.enter_context, links)
        with ThreadPoolExecutor(len(works)) as pool:
            started = [pool.submit(work, host) for work, host in zip(works, hosts, strict=True)]
        return [each.result() for each in started][: len(self.releases)]

    def _release(self, name, version, host):
        sign = self.key.private if self.key and name == self.built else None
        try:
            self.desk.release(name.replace(self.host, host), version, "latest", sign=sign)
        except api.ReleaseError as error:
            return str(error)
        return ""

    def _attach(self, report, host):
        api.attach(replace(report, reference=report.reference.replace(self.host, host)))

    def _nightly(self, host):
        [night] = api.nightly([self.desk.recipe], f"{host}/{self.repository.path.removesuffix('/app')}")
        assert (night.status, night.error) == ("published", "")
        docker("rmi", "--no-prune", night.tags[0])
        self.reports.append(replace(night.report, reference=self.built))

    def beside(self, name):
        """What imgkit finds there. Other tools must find the same."""
        found = artifacts.listed(Registries(), reference := Reference.parse(name))
        index = Registries().manifest(reference.tagged(digest(name).replace(":", "-")))
        listed = Registries().referrers(reference) if self.dialect else index.fields["manifests"]
        assert {each["digest"] for each in listed} == {each.reference.digest for each in found}
        return found


def check(race, refusals):
    desk, failed = race.desk, {each.reference for each in race.reports if not each.passed}
    won = {}
    for (name, version), refusal in zip(race.releases, refusals, strict=True):
        if refusal:
            has_rival = sum(version == each for _, each in race.releases) > 1
            assert (has_rival and "already names other" in refusal) or (name in failed and "failed: gpu" in refusal)
            continue
        assert won.setdefault(version, name) == name
        assert {evidence.REPORT, attest.SBOM} <= {each.kind for each in race.beside(name)}
        assert records.versions_in(race.beside(name)) == {version: {"latest"}}
        if race.key and name == race.built:
            assert "cosign/sign" in cosign("verify", race.key, race.repository.tagged(version))
    for _, version in race.releases:
        assert desk.named(version) == (digest(won[version]) if version in won else None)
    assert (desk.named("latest"), desk.named("nightly")) == (digest(won[max(won)]), digest(race.built))
    for report in race.reports:
        image = Registries().image(Reference.parse(report.reference), "amd64")
        assert report.created in [each.created for each in evidence.reports(Registries(), image)]
    for name in failed:
        with pytest.raises(api.ReleaseError, match="failed: gpu"):
            desk.release(name, "9.0")


@pytest.mark.parametrize(
    "seeds",
    [range(1, 3), *(pytest.param(range(first, first + 20), marks=pytest.mark.slow) for first in range(0, 200, 20))],
    ids=lambda seeds: f"{seeds[0]}-{seeds[-1]}",
)
def test_no_record_is_lost_and_no_tag_is_wrong(desk, tiny, keys, seeds):
    desk.check(desk.CHECKS, desk.registry.publish(tiny, f"{unique()}:1"))
    [first] = api.nightly([desk.recipe], f"{desk.registry.host}/{desk.prefix}/first")
    for seed in seeds:
        print("seed", seed)
        with contextlib.ExitStack() as stack:
            race = Race(desk, stack, seed, first.image, keys[0])
            check(race, race.run())
    docker("rmi", first.tags[0])
