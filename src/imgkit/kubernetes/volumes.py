"""What is mounted in a container."""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import replace

from imgkit.kubernetes.environment import Sources, expand
from imgkit.kubernetes.model import DEFAULT_SHARED_BYTES, SHARED_MEMORY, File, Volume, is_under
from imgkit.kubernetes.objects import Value
from imgkit.kubernetes.workloads import Container
from imgkit.util.errors import suggest

_PROJECTED = {"configMap": "ConfigMap", "secret": "Secret", "downwardAPI": ""}


def mounted(container: Container, sources: Sources, env: Mapping[str, str]) -> list[Volume]:
    """A device or a kernel's folder of the node is left out, as the node's to give."""
    found = [each for each in _mounted(container, sources, env) if not is_under(each.path, "/dev")]
    found = [each for each in found if not is_under(each.path, "/sys") and not is_under(each.path, "/proc")]
    if (model := container.template.model) and not container.is_init and _has_model(container):
        found.insert(0, Volume(model, "the model that KServe fetches", read_only=True, is_lacking=True))
    return list({each.path: each for each in found}.values())


def shared_memory(container: Container, memory: int | None) -> int | None:
    """None where it has all of the node's."""
    for mount in container.spec.at("volumeMounts").items():
        if _path(mount) in (SHARED_MEMORY, "/dev"):
            empty = _source(container, mount).at("emptyDir")
            sizes = (int(empty.at("sizeLimit").quantity()), memory if empty.at("medium").text() == "Memory" else 0)
            return min(filter(None, sizes), default=None)
    return None if container.template.spec.at("hostIPC").flag() else DEFAULT_SHARED_BYTES


def _has_model(container: Container) -> bool:
    """A predictor with a container of its own gets one only if it asks."""
    owner, names = container.template.owner, [each.at("name").text() for each in container.spec.at("env").items()]
    return owner.kind != "InferenceService" or bool(container.spec.at("storageUri")) or "STORAGE_URI" in names


def _path(mount: Value) -> str:
    if (path := posixpath.normpath("/" + mount.required("mountPath").lstrip("/"))) == "/":
        raise mount.at("mountPath").error("is /, where nothing can be mounted")
    return path


def _source(container: Container, mount: Value) -> Value:
    template = container.template
    known = {each.required("name"): each for each in template.spec.at("volumes").items()}
    known |= {each.name: each for each in template.owner.at("spec", "volumeClaimTemplates").items()}
    if (name := mount.required("name")) not in known:
        raise mount.at("name").error(f"is '{name}', and the pod has no such volume", suggest(name, known))
    return known[name]


def _mounted(container: Container, sources: Sources, env: Mapping[str, str]) -> Iterator[Volume]:
    for mount in container.spec.at("volumeMounts").items():
        name, source = mount.required("name"), _source(container, mount)
        volume = _filled(Volume(_path(mount), f"the emptyDir {name}", name), source, container, sources)
        inner = mount.at("subPath").text() or expand(mount.at("subPathExpr").text(), env)
        inner = _inner(inner, mount) if inner else ""
        files = {each[len(inner) :].lstrip("/"): file for each, file in volume.files.items() if is_under(each, inner)}
        files = files if inner else volume.files
        yield replace(volume, sub_path=inner, files=files, read_only=volume.read_only or mount.at("readOnly").flag())


def _inner(path: str, where: Value) -> str:
    if path.startswith("/") or ".." in path.split("/"):
        raise where.error(f"has the path '{path}', which must be relative and without '..'")
    return "/".join(each for each in path.split("/") if each not in ("", "."))


def _filled(volume: Volume, source: Value, container: Container, sources: Sources) -> Volume:
    kind = next((key for key in source.mapping() if key != "name"), "emptyDir")
    if source.name:
        return replace(volume, source=f"the claim {source.name}", is_lacking=True)
    if kind in ("emptyDir", "ephemeral"):
        # An init container may fill it, or only change its owner. So it is lacking only if the command misses a file.
        others = (each for each in container.template.containers if each != container.spec)
        mounts = (
            each for other in others for each in other.at("volumeMounts").items() if not each.at("readOnly").flag()
        )
        return replace(volume, is_shared=any(each.at("name").text() == volume.name for each in mounts))
    own = source.at(kind)
    if kind not in (*_PROJECTED, "projected"):
        name = (own.at("claimName") or own.at("path") or own.at("reference")).text(volume.name)
        noun = "claim" if kind == "persistentVolumeClaim" else f"{kind} volume"
        read_only = kind == "image" or own.at("readOnly").flag()
        return replace(volume, source=f"the {noun} {name}", is_lacking=True, read_only=read_only)
    parts = [pair for each in own.at("sources").items() for pair in each.mapping().items()] or [(kind, own)]
    volume = replace(volume, source=f"the {kind} volume {volume.name}", read_only=True)
    for key, part in parts:
        volume = _projected(volume, key, part, own.at("defaultMode").number(0o644), sources)
    return volume


def _projected(volume: Volume, key: str, part: Value, mode: int, sources: Sources) -> Volume:
    if key not in _PROJECTED:
        return replace(volume, source=f"the {key} of the volume {volume.name}", is_lacking=True)
    items, files = part.at("items").items(), dict(volume.files)
    data: dict[str, bytes] | None = {}
    if kind := _PROJECTED[key]:
        name = part.at("secretName").text() or part.required("name")
        data, is_optional = sources.data(kind, name), part.at("optional").flag()
        volume = volume if volume.is_lacking else replace(volume, source=f"the {kind} {name}")
        if data is None:
            return replace(volume, is_lacking=volume.is_lacking or not is_optional)
        files |= {} if items else {_inner(each, part): File(data[each], mode) for each in data}
    for item in items:
        wanted = item.required("key") if kind else ""
        content = (data or {}).get(wanted) if kind else sources.field(item).encode()
        if content is not None:
            files[_inner(item.required("path"), item)] = File(content, item.at("mode").number(mode))
        elif not part.at("optional").flag():
            sources.faults.append(f"the volume {volume.name} is to have the key {wanted}, which {volume.source} lacks")
    return replace(volume, files=files)
