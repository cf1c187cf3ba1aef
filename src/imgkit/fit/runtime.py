"""Does the toolkit that each package was built with run on this driver, and on this GPU?"""

import fnmatch
from collections.abc import Iterator, Mapping, Sequence

from imgkit.facts import known_packages
from imgkit.facts.stack import Stack
from imgkit.fit import kernels
from imgkit.fit.kernels import Question
from imgkit.fit.reason import UNREAD, finding, unless
from imgkit.guest.probe.read.gpus import Binary, Library
from imgkit.util.findings import Finding, FitVerdict
from imgkit.vendors.gpus import is_before, major, numbers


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


def judge(file: Binary, version: str, asked: Question) -> Iterator[Finding]:
    table, gpu, driver, toolkit = asked.table, asked.gpu, asked.driver, asked.toolkit
    if not version:
        newest = max(map(major, table.drivers.values()), default=0)
        if driver and not table.has(driver, f"{newest}.0"):
            evidence = f"does not say which {toolkit} it was built with"
            yield finding("unknown", UNREAD, file.path, evidence, "Try it on that driver.", file.package)
        return
    is_for = f"{'is part of' if file.is_vendors else 'is built for'} {toolkit} {version}"
    is_dropped = gpu and not table.supports(version, gpu.target)
    if is_dropped:
        evidence = f"{is_for}, whose libraries run on no GPU before {table.oldest[version]}, such as {gpu}"
        yield finding("will-not-run", "gpu-too-old", file.path, evidence, kernels.older(asked), file.package)
    if driver and (verdict := unless(table.has(driver, f"{version}.0"))) != "fits":
        least, has = table.driver_for(f"{version}.0"), major(table.toolkit_of(driver))
        needs = f"driver {least} or later" if least else "a driver newer than imgkit's table"
        cure = "Upgrade the host's driver" + (f", or use a build for {toolkit} {has}." if has else ".")
        cure = kernels.older(asked) if is_dropped else cure
        yield finding(verdict, "driver-too-old", file.path, f"{is_for}, which needs {needs}", cure, file.package)


def libraries(copies: Sequence[Library], files: Sequence[Binary], stack: Stack, asked: Question) -> Iterator[Finding]:
    """Of the vendor's libraries that are absent, or have dropped the GPU. A wheel's copy loads first."""
    for name, library in asked.table.libraries.items() if asked.gpu else ():
        own = [each for each in copies if each.name == name]
        has_server = any(each in stack.packages for each in known_packages.SERVERS)
        for package in (
            package for each in library.needed_by for package in fnmatch.filter(stack.packages, each) if not own
        ):
            evidence = f"needs {name} to use a GPU, which the image does not have, and no driver brings"
            verdict: FitVerdict = "fits" if has_server else "will-not-run"
            yield finding(
                verdict, "missing-library", package, evidence, "Install that.", f"{package} {stack.packages[package]}"
            )
        wheels = [each for each in own if "-packages/" in each.path]
        dropped = [(each, since) for each in wheels or own if (since := _dropped(each.version, library.oldest, asked))]
        if not dropped or len(dropped) < len(wheels or own):
            continue
        is_used = any(name in each.links for each in files)
        is_used |= any(fnmatch.filter(stack.packages, each) for each in library.users)
        (copy, since), is_spare = dropped[0], not (wheels or is_used) and any(not each.is_vendors for each in files)
        evidence = f"is {name} {copy.version}, which runs on no GPU before {library.oldest[since]}, such as {asked.gpu}"
        cure = "Nothing in the image is seen to use it." if is_spare else f"Install a {name} before {since}."
        yield finding("fits" if is_spare else "will-not-run", "gpu-too-old", copy.path, evidence, cure, copy.package)


def _dropped(version: str, oldest: Mapping[str, str], asked: Question) -> str:
    """The release from which it does without the GPU, if it is that late."""
    target = asked.gpu.target if asked.gpu else ""
    return next(
        (since for since, least in oldest.items() if numbers(version) >= numbers(since) and is_before(target, least)),
        "",
    )
