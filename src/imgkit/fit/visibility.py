"""Whether a variable such as CUDA_VISIBLE_DEVICES leaves the image a GPU."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from imgkit.facts.needs import Needs
from imgkit.facts.stack import Stack
from imgkit.fit.gpu import platforms_of
from imgkit.fit.host import Host
from imgkit.fit.reason import finding
from imgkit.guest.probe import gpu_vendors
from imgkit.kubernetes.model import Pod
from imgkit.util.findings import Finding
from imgkit.vendors import Platforms

_HIDDEN = "gpu-hidden"
_CURE = "Unset it. A container sees only the GPUs that it was given, numbered from 0."


def judge(stack: Stack, needs: Needs, host: Host, known: Platforms, pod: Pod | None) -> Iterator[Finding]:
    for gpu in (each for each in host.gpus if each.platform in platforms_of(stack, needs)):
        vendor, table = gpu_vendors.of(gpu.target), known[gpu.platform].gpus
        name = vendor.visible_variable
        if name not in stack.env or not table:
            continue
        needed, value = vendor.gpus_needed(stack.env[name]), stack.env[name]
        asked = (pod.placement.requests if pod else {}).items()
        given = sum(count for kind, count in asked if any(fnmatchcase(kind, each) for each in table.nodes.resources))
        if needed is None:
            yield finding("will-not-run", _HIDDEN, name, f"is '{value}', which hides every GPU", _CURE)
        elif not needed:
            yield finding("unknown", _HIDDEN, name, f"is '{value}', which is one GPU of one host", _CURE)
        elif needed > max(given, 1):
            evidence = f"is '{value}', which names no GPU in a container that has fewer than {needed}"
            yield finding("will-not-run" if given else "unknown", _HIDDEN, name, evidence, _CURE)
