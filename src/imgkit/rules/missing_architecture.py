"""An extension has no code for a GPU that torch, or the image's own list of architectures, covers."""

from collections import defaultdict
from collections.abc import Iterator

from imgkit.facts import architectures, shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe import gpu_vendors
from imgkit.guest.probe.gpu_code import GpuCode
from imgkit.guest.probe.read.natives import Native, Natives
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some


def judge(image: Overview, natives: Natives) -> Iterator[Finding]:
    covered = dict.fromkeys(architectures.built_for(natives.torch_code), "torch")
    for variable in (name for each in image.known.values() for name in each.signs.arch_list):
        covered |= dict.fromkeys(architectures.listed(image.stack.env.get(variable, "")), variable)
    alike: dict[tuple[str, tuple[str, ...]], list[Native]] = defaultdict(list)
    for file in natives.files:
        is_chosen = architectures.is_named_for_one(file.path)
        if file.gpu_code and not is_chosen and (absent := _absent(file.gpu_code, covered)):
            alike[file.package or file.path, absent].append(file)
    for (owner, absent), files in alike.items():
        paths = [file.path for file in files]
        has = architectures.in_order(each.target for file in files if file.gpu_code for each in file.gpu_code.code)
        by = " and ".join(dict.fromkeys(covered[gpu] for gpu in absent))
        evidence = f"has code for {some(has, 8)}, and none for {some(absent, 8)}, which {by} covers"
        cure = f"To run it there, build {owner} with that in its list of architectures."
        # A package with kernels in several files, which the image's own list was not for, chooses among them.
        chooses = by == "torch" and sum(bool(each.gpu_code) and each.package == owner for each in natives.files) > len(
            paths
        )
        yield RULE.note(some(paths, 2), evidence, cure, files=paths, minor=chooses)


def _absent(code: GpuCode, covered: dict[str, str]) -> tuple[str, ...]:
    """Only its own vendor's GPUs count, and nothing is said of code that could not all be read."""
    vendors = {gpu_vendors.of(each.target) for each in code.code}
    asked = (gpu for gpu in architectures.in_order(covered) if gpu_vendors.of(gpu) in vendors)
    return () if code.unread else tuple(gpu for gpu in asked if not architectures.covers(code, gpu))


RULE = Rule("missing-architecture", judge, shared_requests.native_libraries)
