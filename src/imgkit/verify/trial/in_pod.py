"""The trial under a pod: started as the kubelet would, and judged by what the pod does and does not give."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings, Security
from imgkit.engine.image import Image
from imgkit.engine.mounts import FilledVolume, HostFiles
from imgkit.facts.trial import Trial, TrialRun
from imgkit.guest.probe.accounts import listed
from imgkit.kubernetes.model import SHARED_MEMORY, Lack, Pod, Volume, is_under
from imgkit.util import limits
from imgkit.util.text import size_text
from imgkit.vendors import Platforms
from imgkit.verify.trial import writes
from imgkit.verify.trial.diagnosis import UNEXPLAINED
from imgkit.verify.trial.run import Start, run_anywhere

_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount"
_ASKS_FOR_TOKEN = re.compile(r"kubernetes\.io/serviceaccount|Service token file|in-cluster config")
_NON_ROOT = "Give the image a numeric USER other than 0, or set runAsUser."


def run(
    engine: Engine, image: Image, start: Start, known: Platforms, pod: Pod | None, driver: str | None = None
) -> TrialRun:
    """What `start` sets goes over the pod's. With no pod, it is only as confined as `start` says."""
    if not pod:
        tried = run_anywhere(engine, image, start, known, driver)
        is_confined = start.settings.read_only or start.settings.user
        trial = writes.explained(engine, image, start, known, tried) if is_confined else tried.trial
        return replace(tried, trial=replace(trial, patch=_patch(trial)))
    if start.settings.user:
        pod = replace(pod, security=replace(pod.security, uid=int(start.settings.user)))
    if cause := pod.fault or pod.security.refusal(image.user):
        refused = Trial(outcome="failed", reached="the kubelet would not start it", cause=cause)
        return TrialRun(replace(refused, supply="" if pod.fault else _NON_ROOT, warnings=pod.warnings))
    image, start = prepared(engine, image, start, pod)
    pod = start.pod or pod
    tried = run_anywhere(engine, image, start, known, driver)
    if pod.has_token and tried.trial.outcome != "ran" and _ASKS_FOR_TOKEN.search(tried.trial.cause):
        supply = f"imgkit lacks the service account's token: give `-v PATH:{_TOKEN}`."
        return replace(tried, trial=replace(tried.trial, outcome="incomplete", needs="mount", supply=supply))
    trial = writes.explained(engine, image, start, known, replace(tried, trial=_held_to_pod(tried.trial, pod, start)))
    if trial.outcome == "failed" and trial.subject != writes.WRITE_DENIED:
        trial = _with_cure(trial, pod, engine, image)
    trial = _with_lacks(trial, pod, image)
    exits = pod.restarts and trial.outcome == "ran" and "exited with 0" in trial.reached
    if exits and tried.is_bare:
        trial = replace(trial, outcome="failed", cause="its command has nothing to run", supply="Give the pod `args`.")
    warnings = (*pod.warnings, *trial.warnings, *["it exits, so the kubelet would start it again and again"] * exits)
    return replace(tried, trial=replace(trial, warnings=warnings, patch=_patch(trial)))


def as_started(image: Image, pod: Pod) -> Image:
    """The image with the pod's command, folder and user."""
    entrypoint, cmd = pod.start(image.entrypoint, image.cmd)
    user, workdir = pod.security.user(image.user), pod.workdir or image.workdir
    return replace(image, entrypoint=entrypoint, cmd=cmd, user=user, workdir=workdir)


def prepared(engine: Engine, image: Image, start: Start, pod: Pod) -> tuple[Image, Start]:
    """The start's `pod` lacks only what its mounts have not supplied."""
    given, security, image = start.settings, pod.security, as_started(image, pod)
    volumes, mounts = list(pod.volumes), list(given.mounts)
    for target in (*given.tmpfs, *(each.target for each in mounts)):
        volumes = [replace(each, is_lacking=each.is_lacking and not each.holds(target)) for each in volumes]
        volumes = [each for each in volumes if not is_under(each.path, target)]
    filled = [
        FilledVolume(each.path, each.files, each.read_only, security.fs_group, _inside(each, pod, given))
        for each in volumes
    ]
    for mount in given.mounts:
        own = next((each for each in pod.volumes if each.path == mount.target and not each.read_only), None)
        if own and (copy := _copied(mount)) is not None:
            mounts.remove(mount)
            filled.append(FilledVolume(mount.target, copy, False, security.fs_group, _inside(own, pod, given)))
    env = {"HOSTNAME": pod.hostname, **pod.env, **start.env}
    if security.is_arbitrary:
        filled += _with_entry(engine, image, {**image.env, **env}.get("HOME") or image.workdir)
    settings = replace(
        given,
        user=image.user,
        mounts=tuple(mounts),
        volumes=tuple(filled),
        memory=given.memory or pod.memory,
        shared_memory=given.shared_memory or pod.shared_memory,
        read_only=given.read_only or security.read_only,
        workdir=pod.workdir,
        hostname=pod.hostname,
        security=Security(security.groups, security.added, security.dropped, security.escalates),
    )
    return image, replace(start, env=env, settings=settings, pod=replace(pod, volumes=tuple(volumes)))


def _inside(volume: Volume, pod: Pod, given: ContainerSettings) -> tuple[str, ...]:
    """The folders of a volume at which something else is mounted."""
    folders = [each.path for each in pod.volumes if "" not in each.files]
    folders += [*given.tmpfs, *(each.target for each in given.mounts if each.files != ("",))]
    return tuple(path[len(volume.path) + 1 :] for path in folders if path != volume.path and volume.holds(path))


def _copied(mount: HostFiles) -> dict[str, tuple[bytes, int]] | None:
    """What stands for a volume that the pod may write, so that this host's files are never written."""
    paths = {name: mount.path / name for name in mount.files}
    if sum(each.stat().st_size for each in paths.values()) > limits.COPIED_VOLUME_BYTES:
        return None
    return {name: (each.read_bytes(), 0o777 if each.stat().st_mode & 0o100 else 0o666) for name, each in paths.items()}


def _with_entry(engine: Engine, image: Image, home: str) -> Iterator[FilledVolume]:
    """OpenShift's runtime, CRI-O, gives a user that the image lacks a line in /etc/passwd."""
    with Container(engine, image, ["true"], ContainerSettings()) as pristine:
        found = pristine.read("/etc/passwd", limits.MIB, hashed=False)
    uid = listed("", "", image.user).uid
    if found and f":{uid}:".encode() not in found.start:
        line = f"\n{uid}:x:{uid}:0:{uid} user:{home}:/sbin/nologin\n"
        yield FilledVolume("/etc/passwd", {"": (found.start.rstrip() + line.encode(), 0o644)}, True)


def _held_to_pod(trial: Trial, pod: Pod, start: Start) -> Trial:
    """A pod says all that its container gets. So to want a mount, a variable or an argument beyond that is to fail."""
    volume = pod.volume_of(trial.subject) if trial.needs == "mount" else None
    named = {each.variable for each in pod.lacks}
    if trial.needs == "mount":
        is_given = any(is_under(trial.subject, each.target) for each in start.settings.mounts)
        is_open = any(each.path and is_under(each.path, trial.subject) for each in pod.lacks) or named - {""}
        if is_given or (volume and (volume.is_lacking or volume.is_shared)) or (is_open and not volume):
            return trial
    elif trial.needs in ("variable", "argument"):
        # A cloud gives its credentials through a webhook or the network, and not in the pod's file.
        if (
            "credential" in trial.cause.lower()
            or named & {trial.subject, "*", ""}
            or (named and not trial.subject.isupper())
        ):
            return trial
    else:
        return trial
    cure = {
        "mount": f"The pod mounts {volume.source if volume else 'nothing'} at {trial.subject}.",
        "variable": f"The pod does not set {trial.subject}.",
        "argument": "Give it that in the pod's `args`.",
    }
    return replace(trial, outcome="failed", needs="", supply=cure[trial.needs])


def _with_cure(trial: Trial, pod: Pod, engine: Engine, image: Image) -> Trial:
    """What in the pod has made it fail, where that can be told."""
    said = f"{trial.cause}\n{trial.log}"
    for name, service in pod.links.items():
        if (
            "://" in pod.env[name]
            and name.endswith("_PORT")
            and (pod.env[name] in said or re.search(rf"\b{name}\b", said))
        ):
            cure = (
                f"The Service {service} sets {name} to {pod.env[name]}. Set `enableServiceLinks: false`, or rename it."
            )
            return replace(trial, supply=cure)
    if pod.shared_memory and (trial.subject == "shared memory" or "No space left on device" in said):
        cure = f"The pod gives it {pod.shared_memory // limits.MIB} MiB of shared memory, at {SHARED_MEMORY}."
        return replace(trial, supply=cure, subject="shared memory")
    if pod.memory and trial.subject == "memory":
        return replace(trial, supply=f"The pod's memory limit is {size_text(pod.memory)}.")
    if pod.lacks and trial.supply == UNEXPLAINED:
        return trial
    with Container(engine, image, ["true"], ContainerSettings()) as pristine:
        hiding = [each for each in pod.volumes if "" not in each.files and pristine.has_files(each.path)]
    if hides := [
        f"At {each.path}, {each.source} hides the image's own files." for each in hiding if not each.is_lacking
    ]:
        return replace(trial, supply=" ".join(hides))
    return trial


def _with_lacks(trial: Trial, pod: Pod, image: Image) -> Trial:
    """Without all that the pod gives, it has not run, and has failed only if the image is plainly at fault."""
    if not (lacks := pod.lacks):
        return replace(trial, supply="") if trial.supply == UNEXPLAINED else trial
    said = f"{trial.cause}\n{trial.log}"
    code = [image.workdir, *pod.env.get("PYTHONPATH", "").split(":")] * ("No module named" in said)
    is_named = any(
        f"$({each.variable})" in said
        or (
            each.path
            and (
                re.search(rf"(?<![\w/]){re.escape(each.path)}\b", said)
                or any(is_under(path, each.path) for path in code)
            )
        )
        for each in lacks
    )
    if trial.outcome == "failed" and (
        trial.subject == writes.WRITE_DENIED or not (is_named or trial.supply == UNEXPLAINED)
    ):
        return trial
    supply = f"imgkit lacks {'; '.join(map(_supplied_by, lacks))}."
    if trial.outcome == "incomplete" and trial.needs not in ("mount", "variable", "argument"):
        return replace(trial, supply=f"{trial.supply} {supply}".strip())
    needs = trial.needs or ("mount" if lacks[0].path else "variable")
    return replace(trial, outcome="incomplete", needs=needs, supply=supply, finished=False)


def _supplied_by(lack: Lack) -> str:
    how = f"-v PATH:{lack.path}" if lack.path else f"-e {lack.variable.replace('*', 'KEY')}=VALUE"
    return f"{lack.source}: give `{how}`"


def _patch(trial: Trial) -> str:
    """The YAML that gives a pod the volumes that it has failed for."""
    sources = dict.fromkeys(trial.writes, "{}")
    if trial.outcome == "failed" and trial.subject == "shared memory":
        sources[SHARED_MEMORY] = "{medium: Memory, sizeLimit: 2Gi}"
    names: dict[str, str] = {}
    for path in sources:
        name = re.sub(r"[^a-z0-9]+", "-", path.lower())[-55:].strip("-") or "scratch"
        names[path] = f"{name}-{len(names)}" if name in names.values() else name
    lines = ["# In the container:", "volumeMounts:"]
    lines += (f"  - {{name: {json.dumps(name)}, mountPath: {json.dumps(path)}}}" for path, name in names.items())
    lines += ["# In the pod:", "volumes:"]
    lines += (f"  - {{name: {json.dumps(name)}, emptyDir: {sources[path]}}}" for path, name in names.items())
    return re.sub(r'"([a-z/][\w/.-]{2,})"', r"\1", "\n".join(lines)) + "\n" if names else ""
