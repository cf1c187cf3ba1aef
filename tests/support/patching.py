"""The patcher that builds run, on a folder of this host."""

from imgkit.guest.tools.patch import Patcher
from imgkit.guest.tools.tree import Tree


def patch(folder, diff=None, switches=None, **spec):
    """Applies one patch, and returns its manifest entry."""
    patcher = Patcher(switches or {}, str(folder))
    where = {} if "package" in spec else {"root": "/unused"}
    entry = patcher.attempt({"name": "p", "fingerprint": "f", **where, **spec}, diff)
    Tree("/", patcher.changes).commit()
    return entry
