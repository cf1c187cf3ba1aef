"""Every distribution, with what it asks of torch, and each file that more than one of them claims."""

from __future__ import annotations

import re

from .. import distributions
from ..support import Json


def gather() -> Json:
    listed = []
    claims: dict[str, dict[str, str]] = {}
    for each in distributions.installed():
        files = each.files()
        for path, recorded in files.items():
            claims.setdefault(path, {})[each.name] = recorded
        wants = re.findall(r"^Requires-Dist: *(torch *[(=<>~!].*)", each.metadata(), re.MULTILINE)
        listed.append({**each._asdict(), "torch": wants, "native": any(map(distributions.is_native, files))})
    return {"distributions": listed, "shared": {path: owners for path, owners in claims.items() if len(owners) > 1}}
