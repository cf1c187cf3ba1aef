"""Does the toolkit that each package was built with run on this driver, and on this GPU?"""

from collections.abc import Iterator, Sequence

from imgkit.facts import architectures
from imgkit.fit import kernels
from imgkit.fit.kernels import Question
from imgkit.fit.reason import UNREAD, finding, unless
from imgkit.guest.probe.read.gpus import Binary
from imgkit.util.findings import Finding
from imgkit.vendors.gpus import major


def deciding(family: Sequence[Binary], asked: Question, present: set[str], usual: str) -> tuple[Binary, str]:
    """The file that asks least, and the major version that it needs. A package may have a build for each.

    `present` are the runtimes in the image. A file that names none and has no PTX is taken to need the `usual` one.
    """
    files = [each for each in family if kernels.serves(each, asked)]
    files = files or list(filter(kernels.has_code, family)) or list(family)
    files = [each for each in files if each.runtime in present] or files
    told = [(each, version) for each in files if (version := each.runtime or _by_ptx(each, asked))]
    return min(told, key=lambda pair: int(pair[1]), default=(files[0], usual))


def _by_ptx(file: Binary, asked: Question) -> str:
    """A program that links the runtime statically still tells its toolkit by the version of its PTX."""
    toolkits = (asked.table.ptx.get(each.isa) for each in file.groups)
    return max((str(major(each)) for each in toolkits if each), key=int, default="")


def judge(file: Binary, version: str, toolkit: str, asked: Question) -> Iterator[Finding]:
    """`toolkit` is its name."""
    table, gpu, driver = asked.table, asked.gpu, asked.driver
    if not version:
        newest = max(map(major, table.drivers.values()), default=0)
        if driver and not table.has(driver, f"{newest}.0"):
            evidence = f"does not say which {toolkit} it was built with"
            yield finding("unknown", UNREAD, file.path, evidence, "Try it on that driver.", file.package)
        return
    is_for = f"{'is part of' if file.is_vendors else 'is built for'} {toolkit} {version}"
    oldest = table.oldest.get(version)
    if gpu and oldest and architectures.in_order([gpu.target, oldest])[0] != oldest:
        evidence = f"{is_for}, whose libraries run on no GPU before {oldest}, such as {gpu}"
        yield finding(
            "will-not-run", "gpu-too-old", file.path, evidence, f"Use a build for an older {toolkit}.", file.package
        )
    if driver and (verdict := unless(table.has(driver, f"{version}.0"))) != "fits":
        least, has = table.driver_for(f"{version}.0"), major(table.toolkit_of(driver))
        needs = f"driver {least} or later" if least else "a driver newer than imgkit's table"
        cure = "Upgrade the host's driver" + (f", or use a build for {toolkit} {has}." if has else ".")
        yield finding(verdict, "driver-too-old", file.path, f"{is_for}, which needs {needs}", cure, file.package)
