from __future__ import annotations
import os
import sysconfig
from ..support import Json, StepError, digest, find_module
from .tree import Content, Tree
def run(spec: Json) -> Json:
    module: str = spec["module"]
    entry: Json = {"kind": "shim", "name": module, "fingerprint": spec["fingerprint"], "files": []}
    with open(spec["source"], "rb") as file:
        data = file.read()
    try:
        compile(data, module, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        raise StepError(f"shim {module} does not compile with the image's Python: {error}") from None
    present = find_module(module)
    if present:
        return {**entry, "outcome": "already-present", "detail": present.origin or "a namespace package"}
    site = sysconfig.get_path("purelib")
    parts = module.split(".")
    depth = next((n for n in range(len(parts) - 1, 0, -1) if find_module(".".join(parts[:n]))), 0)
    package = ".".join(parts[:depth])
    folder = _folder_of(package, module) if len(parts) > 1 else site
    new = {os.path.join(*parts[depth:n], "__init__.py"): b"" for n in range(depth + 1, len(parts))}
    new[os.path.join(*parts[depth:]) + ".py"] = data
    tree = Tree("/")
    for name, content in new.items():
        path = os.path.join(folder, name)
        location = f"package:{package}/{name}" if package else path
        entry["files"].append({"path": tree.path(path), "sha256": digest(content), "imported_as": location})
        tree.write(path, Content(content, 0o644))
    if spec.get("load_when"):
        line = f"import os; os.environ.get({spec['load_when']!r}) == '1' and __import__({module!r})\n".encode()
        path = os.path.join(site, f"imgkit-{module}.pth")
        entry["files"].append({"path": tree.path(path), "sha256": digest(line)})
        tree.write(path, Content(line, 0o644))
    tree.commit()
    return {**entry, "outcome": "added"}
def _folder_of(package: str, module: str) -> str:
    spec = find_module(package) if package else None
    if not spec:
        raise StepError(f"shim {module}: {module.partition('.')[0]} is not installed, and a shim would hide it")
    if spec.submodule_search_locations is None:
        raise StepError(f"shim {module}: {package} is the module {spec.origin}, which a new package would hide")
    return next(iter(spec.submodule_search_locations))
