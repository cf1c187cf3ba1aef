from __future__ import annotations
import ast
import base64
import csv
import hashlib
import importlib
import io
import json
import os
import shutil
import sys
import sysconfig
from urllib.parse import quote
from .. import versions
from ..support import Json, StepError, canonical, digest, find_module, read_text
from . import distributions
from .tree import Content, Tree
_SCRIPT = """\
#!{python}
import sys

from {module} import {first}

if __name__ == "__main__":
    sys.exit({function}())
"""
def run(spec: Json) -> Json:
    name, path = spec["name"], os.path.realpath(spec["path"])
    version = versions.parse(spec["version"])
    if not os.path.isdir(path):
        raise StepError(f"dist_info {name}: {path} is not a folder")
    entry: Json = {"kind": "dist_info", "name": name, "fingerprint": spec["fingerprint"], "files": []}
    leftovers = [each for each in distributions.installed(name, [path]) if each.folder.endswith(".egg-info")]
    for real in distributions.installed(name):
        if real not in leftovers:
            _agree(name, version, real.version, real.folder)
            return {**entry, "outcome": "already-present", "detail": real.folder}
    metadata = read_text(os.path.join(path, "PKG-INFO"))
    project = _project(name, path)
    if canonical(distributions.header(metadata, "Name")) == canonical(name):
        _agree(name, version, distributions.header(metadata, "Version"), path + "/PKG-INFO")
    if "version" in project:
        _agree(name, version, project["version"], path + "/pyproject.toml")
    sys.path.append(path)
    points, skipped = _entry_points(name, project, spec.get("entry_points", "").split("\n"))
    files = _files(name, str(version), path, project, points)
    if spec.get("version_file"):
        module = f"__version__ = version = {str(version)!r}\n"
        module += f"__version_tuple__ = version_tuple = {version.release!r}\n__commit_id__ = commit_id = None\n"
        files[Tree(path).path(spec["version_file"])] = Content(module.encode(), 0o644)
    tree = Tree("/")
    for file, content in files.items():
        tree.write(file, content)
        entry["files"].append({"path": tree.path(file), "sha256": digest(content.data)})
    tree.commit()
    for leftover in leftovers:
        shutil.move(leftover.folder, leftover.folder + ".orig")
    detail = f"left out, since their targets do not exist: {', '.join(skipped)}" if skipped else ""
    return {**entry, "outcome": "added", "detail": detail}
def _agree(name: str, version: versions.Version, other: str, source: str) -> None:
    try:
        same = versions.parse(other).order() == version.order()
    except ValueError:
        same = False
    if not same:
        raise StepError(f"dist_info {name}: the recipe says {version}, but {source} says {other}")
def _project(name: str, path: str) -> Json:
    folders = [path, os.path.dirname(path)] if os.path.basename(path) == "src" else [path]
    text = next(filter(None, (read_text(os.path.join(folder, "pyproject.toml")) for folder in folders)), "")
    if "[project" not in text:
        return {}
    try:
        toml = importlib.import_module("tomllib" if sys.version_info >= (3, 11) else "pip._vendor.tomli")
        project: Json = toml.loads(text).get("project", {})
    except (ImportError, ValueError) as error:
        raise StepError(f"dist_info {name}: cannot read pyproject.toml: {error}") from None
    return project if canonical(project.get("name", name)) == canonical(name) else {}
def _entry_points(name: str, project: Json, listed: list[str]) -> tuple[Json, list[str]]:
    groups = {"console_scripts": project.get("scripts", {}), "gui_scripts": project.get("gui-scripts", {})}
    points: Json = {}
    skipped = []
    for group, members in {**groups, **project.get("entry-points", {})}.items():
        for label, target in members.items():
            if _exists(target):
                points.setdefault(group, {})[label] = target
            else:
                skipped.append(f"{label} = {target}")
    for group, label, target in zip(listed[::3], listed[1::3], listed[2::3]):
        if not _exists(target):
            raise StepError(f"dist_info {name}: the entry point {label} names {target}, which does not exist")
        points.setdefault(group, {})[label] = target
    return points, skipped
def _exists(target: str) -> bool:
    module, _, attribute = (part.strip() for part in target.partition("[")[0].partition(":"))
    spec = find_module(module)
    if not spec or not attribute or not (spec.origin or "").endswith(".py"):
        return bool(spec)
    names = set()
    for node in ast.walk(ast.parse(read_text(spec.origin or ""))):
        if isinstance(node, ast.alias):
            names.add(node.asname or node.name)
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return bool(names & {attribute.partition(".")[0], "*", "__getattr__"})
def _files(name: str, version: str, path: str, project: Json, points: Json) -> dict[str, Content]:
    site = sysconfig.get_path("purelib")
    stem = f"{canonical(name).replace('-', '_')}-{version}"
    folder = os.path.join(site, stem + ".dist-info")
    headers = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    headers += [f"Requires-Python: {project['requires-python']}"] if "requires-python" in project else []
    headers += [f"Requires-Dist: {requirement}" for requirement in project.get("dependencies", [])]
    texts = {
        f"{site}/__editable__.{stem}.pth": path + "\n",
        f"{folder}/METADATA": "\n".join(headers) + "\n",
        f"{folder}/WHEEL": "Wheel-Version: 1.0\nGenerator: imgkit\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{folder}/INSTALLER": "imgkit\n",
        f"{folder}/direct_url.json": json.dumps({"url": "file://" + quote(path), "dir_info": {"editable": True}}),
    }
    if points:
        texts[f"{folder}/entry_points.txt"] = "\n".join(
            f"[{group}]\n" + "".join(f"{label} = {target}\n" for label, target in members.items())
            for group, members in points.items()
        )
    files = {file: Content(text.encode(), 0o644) for file, text in texts.items()}
    for label, target in {**points.get("console_scripts", {}), **points.get("gui_scripts", {})}.items():
        module, _, function = (part.strip() for part in target.partition("[")[0].partition(":"))
        if not function or "/" in label:
            raise StepError(f"dist_info {name}: the script {label} needs a plain name and a module:function")
        script = _SCRIPT.format(python=sys.executable, module=module, first=function.split(".")[0], function=function)
        files[os.path.join(sysconfig.get_path("scripts"), label)] = Content(script.encode(), 0o755)
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    for file, content in files.items():
        hashed = base64.urlsafe_b64encode(hashlib.sha256(content.data).digest()).rstrip(b"=").decode()
        rows.writerow([os.path.relpath(file, site), "sha256=" + hashed, len(content.data)])
    rows.writerow([os.path.relpath(folder + "/RECORD", site), "", ""])
    return {**files, folder + "/RECORD": Content(record.getvalue().encode(), 0o644)}
