from __future__ import annotations
import json
import os
import re
from .. import support, versions
from ..support import Json, StepError, canonical, digest, read_text
from . import distributions
from .tree import Content, Tree
APPLIED = "applied"
ALREADY_APPLIED = "already-applied"
OUT_OF_RANGE = "out-of-range"
TURNED_OFF = "turned-off"
FAILED = "failed"
class Patcher:
    def __init__(self, switches: dict[str, str], folder: str | None = None) -> None:
        self.switches = switches
        self.folder = folder
        self.changes: dict[str, Content | None] = {}
        records = "" if folder else read_text(support.RECORDS)
        self.history: list[Json] = [json.loads(line) for line in records.splitlines()]
    def attempt(self, spec: Json, diff: bytes | None) -> Json:
        entry = {"kind": "patch", "name": spec["name"], "fingerprint": spec["fingerprint"], "files": []}
        try:
            entry.update(self._outcome(spec, diff))
        except (StepError, OSError) as error:
            entry.update(outcome=FAILED, detail=str(error))
        return entry
    def _outcome(self, spec: Json, diff: bytes | None) -> Json:
        if "switch" in spec and not self._is_on(spec["switch"]):
            return {"outcome": TURNED_OFF, "detail": f"by {spec['switch']}"}
        root = self.root(spec)
        if "when" in spec:
            name, wanted = versions.split_condition(spec["when"])
            version = self._version(name, root, "package" in spec)
            try:
                if not versions.satisfies(version, wanted):
                    when = {"package": name, "range": wanted, "installed": distributions.version(name)}
                    return {"outcome": OUT_OF_RANGE, "detail": f"{name} is {version}, not {wanted}", "when": when}
            except ValueError as error:
                raise StepError(f"'when' cannot be decided for {name}: {error}") from None
        if not root or not os.path.isdir(root):
            raise StepError(f"{root} is not a folder" if root else f"package {spec['package']} is not there")
        tree = Tree(root, self.changes)
        known = self._made_before(spec, tree)
        changed, names = (None, known) if known else _work_out(spec, diff, tree)
        unknown = set(spec.get("installed_as", {})) - set(names)
        if unknown:
            raise StepError(f"'installed_as' names {min(unknown)}, but the patch changes {', '.join(names)}")
        files = [_describe(spec, name, tree, changed or tree) for name in names]
        self.changes = (changed or tree).changes
        return {"outcome": APPLIED if changed else ALREADY_APPLIED, "files": files}
    def _is_on(self, switch: str) -> bool:
        value = self.switches.get(switch, "1").lower()
        if value not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
            raise StepError(f"the build argument {switch} must be 1 or 0, not '{value}'")
        return value in ("1", "true", "yes", "on")
    def root(self, spec: Json) -> str | None:
        if "root" in spec:
            return self.folder or str(spec["root"])
        if not self.folder:
            return support.package_folder(spec["package"])
        for holder in (self.folder, os.path.join(self.folder, "src"), os.path.dirname(self.folder)):
            path = os.path.join(holder, *spec["package"].split("."))
            if os.path.isfile(path + ".py"):
                return os.path.dirname(path)
            if os.path.isdir(path) and (path + "/").startswith(self.folder + "/"):
                return path
        return None
    def _version(self, name: str, root: str | None, is_package: bool) -> str:
        folders = [] if not root else [os.path.dirname(root), root] if is_package else [root]
        for folder in folders + ([self.folder] if self.folder else []):
            found = distributions.installed(name, [folder])
            version = found[0].version if found else _declared_version(name, folder)
            if version:
                return version
        version = None if self.folder else distributions.version(name)
        if version is None:
            raise StepError(f"'when' needs the version of {name}, which no metadata, PKG-INFO or _version.py gives")
        return version
    def _made_before(self, spec: Json, tree: Tree) -> list[str]:
        latest: dict[str, str | None] = {}
        for entry in self.history:
            for file in entry.get("files", []):
                follows = file["path"] in latest and latest[file["path"]] == file.get("before", "")
                if entry.get("fingerprint") == spec["fingerprint"] or follows:
                    latest[file["path"]] = file["sha256"]
        names = [os.path.relpath(path, tree.root) for path in latest]
        if any(name.startswith("..") for name in names):
            return []
        return names if all(_digest(tree, name) == latest[tree.path(name)] for name in names) else []
def _work_out(spec: Json, data: bytes | None, tree: Tree) -> tuple[Tree | None, list[str]]:
    if data is None:
        from .edit import Edit
        return Edit(spec).apply(tree)
    from . import diff
    changes = [
        each._replace(old=each.old and inner(spec, tree, each.old), new=each.new and inner(spec, tree, each.new))
        for each in diff.parse(data, spec.get("strip"), spec.get("file"))
    ]
    return diff.apply(changes, tree)
def inner(spec: Json, tree: Tree, name: str) -> str:
    prefix = spec.get("package", "").replace(".", "/") + "/"
    if "package" not in spec or os.path.isdir(os.path.join(tree.root, prefix)):
        return name
    return re.sub("^(src/)?" + re.escape(prefix), "", name)
def _declared_version(name: str, folder: str) -> str | None:
    metadata = read_text(os.path.join(folder, "PKG-INFO"))
    if canonical(distributions.header(metadata, "Name")) == canonical(name):
        return distributions.header(metadata, "Version")
    module = read_text(os.path.join(folder, name.replace("-", "_"), "_version.py"))
    found = re.search(r"^__version__ *=.*?['\"]([^'\"]+)", module, re.MULTILINE)
    table = read_text(os.path.join(folder, "pyproject.toml")).partition("[project]")[2].partition("\n[")[0]
    project = dict(re.findall(r"^(name|version) *= *['\"]([^'\"]+)", table, re.MULTILINE))
    if not found and canonical(project.get("name", "")) == canonical(name):
        return project.get("version")
    return found[1] if found else None
def _digest(tree: Tree, name: str) -> str | None:
    content = tree.read(name)
    return digest(content.data if content else None)
def _describe(spec: Json, name: str, before: Tree, after: Tree) -> Json:
    file: Json = {"path": before.path(name), "before": _digest(before, name), "sha256": _digest(after, name)}
    if name in spec.get("installed_as", {}):
        file["installed_as"] = spec["installed_as"][name]
    elif spec.get("temporary"):
        file["temporary"] = True
    elif "package" in spec:
        file["imported_as"] = f"package:{spec['package']}/{name}"
    return file
def run(given: dict[str, str]) -> Json:
    words = given.get("installed_as", "").split("\n")
    spec: Json = {**given, "installed_as": dict(zip(words[::2], words[1::2])), "temporary": "temporary" in given}
    spec.update({key: int(given[key]) for key in ("count", "strip") if key in given})
    data = None
    if "find" not in spec:
        with open(f"{support.HOME}/patches/{spec['name']}.diff", "rb") as file:
            data = file.read()
    patcher = Patcher(dict(os.environ))
    entry = patcher.attempt(spec, data)
    if entry["outcome"] == FAILED:
        raise StepError(f"patch {spec['name']} failed: {entry['detail']}")
    Tree("/", patcher.changes).commit()
    return entry
