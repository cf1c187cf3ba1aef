"""How many broken images imgkit catches, and how many sound ones it fails.

A case in broken.yaml or sound.yaml starts `from` one of bases.yaml, gets its `files` in /app, then its `docker` lines,
and then its `cmd`. `main` is the rest of a FastAPI application, which is then the default command.

Its truth comes from `docker run`, with the flags in `given` and the arguments in `args`. It works if it then `serves`
that path with 200 on its own address, or `stays` up, or else exits with 0. imgkit gets none of these keys.
"""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import yaml
from support.images import NETWORK, docker, unique
from support.servers import Registry

from benchmarks.measure import Row

_HERE = Path(__file__).parent
_APPLICATION = "import fastapi\napp = fastapi.FastAPI()\napp.get('/')(lambda: 'ok')\n"
_SERVER = ["uvicorn", "main:app", "--host", "0.0.0.0"]
_GET = "import sys, urllib.request as r; r.urlopen('http://127.0.1.1:8000' + sys.argv[1], timeout=20)"
_START_SECONDS, _STAY_SECONDS = 20, 6


def _read(name):
    return yaml.safe_load((_HERE / f"{name}.yaml").read_text())


@dataclass
class Case:
    name: str
    is_sound: bool
    keys: dict

    def write(self, project, debian):
        """A recipe that only wraps the Dockerfile. Returns its name."""
        keys, name = self.keys, f"corpus-{self.name}" + "-sound" * self.is_sound
        files = {f"app/{path}": text + "\n" for path, text in keys.get("files", {}).items()}
        files |= {"app/main.py": _APPLICATION + keys["main"] + "\n"} if "main" in keys else {}
        command = keys.get("cmd", _SERVER if "main" in keys else None)
        lines = [*_stages(keys["from"], debian), *["COPY app /app"] * bool(files), keys.get("docker", "")]
        lines += [f"CMD {json.dumps(command)}"] * (command is not None)
        files = {path: text.encode() for path, text in (files | {"Dockerfile": "\n".join(lines) + "\n"}).items()}
        return project.recipe(name=name, dockerfile="Dockerfile", files=files)

    def works(self, image):
        keys, name = self.keys, unique()
        started = docker(
            "run",
            "-d",
            "--name",
            name,
            "--network",
            "none",
            *keys.get("given", ()),
            image,
            *keys.get("args", ()),
            check=False,
        )
        try:
            if started.returncode:
                return False
            if "serves" in keys:
                return _serves(name, keys["serves"])
            if not keys.get("stays"):
                return docker("wait", name).strip() == "0"
            time.sleep(_STAY_SECONDS)
            return _runs(name)
        finally:
            docker("rm", "-fv", name, check=False)


def _stages(base, debian):
    if base == "debian":
        return [f"FROM {debian}"]
    first, *rest = _read("bases")[base].splitlines()
    return [*_stages(first.split()[1], debian), *rest]


def _runs(container):
    return docker("inspect", "-f", "{{.State.Running}}", container).strip() == "true"


def _serves(container, path):
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline and _runs(container):
        asked = docker("exec", container, "/usr/bin/python3", "-E", "-c", _GET, path, check=False)
        if not asked.returncode or "HTTP Error" in asked.stderr:
            return not asked.returncode
        time.sleep(0.5)
    return False


def cases():
    return [Case(name, kind == "sound", keys) for kind in ("broken", "sound") for name, keys in _read(kind).items()]


def built(project, case, debian):
    """What `imgkit build` says, as JSON."""
    ran = project.run("build", case.write(project, debian), "--network", NETWORK, "--json", "-q", code=None)
    assert ran.code in (0, 1), f"{case.name} does not build:\n{ran.err[-2000:]}"
    return ran.json[0]


def _faults_in_registry(project, registry, image, name):
    registry.publish(image, f"corpus:{name}")
    ran = project.run("inspect", f"{registry.host}/corpus:{name}", "--from", "registry", code=None)
    assert ran.code in (0, 1), ran.err
    return bool(ran.code)


def corpus(project, images):
    (folder := project.folder / "registry").mkdir()
    registry, failed = Registry(folder), {"`build`": [], "`inspect` from a registry": []}
    try:
        for case in cases():
            result = built(project, case, images.debian)
            if case.works(result["image"]) != case.is_sound:
                sys.exit(
                    f"{case.name} is listed as {'sound' if case.is_sound else 'broken'}, and running it disagrees."
                )
            verdicts = (
                bool(result["error"]),
                _faults_in_registry(project, registry, result["image"], result["target"]),
            )
            for (command, listed), has_failed in zip(failed.items(), verdicts, strict=True):
                listed += [case] * has_failed
                if has_failed == case.is_sound:
                    print(f"{command} {'fails' if has_failed else 'passes'} {case.name}", file=sys.stderr, flush=True)
            subprocess.run(["docker", "rmi", "--force", result["image"]], capture_output=True)
    finally:
        registry.stop()
    sound = sum(case.is_sound for case in cases())
    broken = len(cases()) - sound
    for command, listed in failed.items():
        alarms = sum(case.is_sound for case in listed)
        caught = len(listed) - alarms
        yield Row(
            command, f"catches {caught} of {broken} ({caught / broken:.0%})", f"fails {alarms} of {sound} sound images"
        )
