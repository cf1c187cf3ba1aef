"""How much of a file is code for each GPU target."""

from imgkit.guest.probe import gpu_code, gpu_vendors
from imgkit.image.entries import Entry
from imgkit.image.rootfs import Tree


def by_target(tree: Tree, entry: Entry, path: str) -> list[tuple[str, int]]:
    """A target may come twice, since features after a colon are dropped: gfx90a:xnack- counts as gfx90a."""
    if entry.is_elf and (code := tree.scan(path, gpu_code.scan).code):
        return [(each.target.partition(":")[0], each.size) for each in code]
    return [(target, entry.size) for target in gpu_vendors.kernel_file_targets(path)[-1:]]
