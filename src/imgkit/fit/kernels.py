"""Checks that each package has code for the GPU, and that the driver can compile its PTX."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from imgkit.facts import architectures, known_packages
from imgkit.fit.host import Gpu
from imgkit.fit.reason import UNREAD, finding, unless
from imgkit.guest.probe import gpu_vendors
from imgkit.guest.probe.gpu_code import Group
from imgkit.guest.probe.read.gpus import Binary
from imgkit.util.findings import Finding, FitVerdict
from imgkit.util.text import some
from imgkit.vendors.gpus import Gpus, major, numbers

_MISSING, _PTX = "missing-architecture", "ptx-too-new"
# Code in fewer modules than this share of the ordinary ones is an exception, and cannot carry a library.
_FEW = 0.1


@dataclass(frozen=True)
class Question:
    """With no `gpu`, any that the code is for. `lists` are the variables that name the GPUs of torch's builds.

    `features` are the modes that the GPU runs in, and `sets_mode` the variable for them. `toolkit` is a name, and
    `usual` the image's major version of it.
    """

    table: Gpus
    gpu: Gpu | None
    driver: str | None
    lists: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    toolkit: str = ""
    usual: str = ""
    sets_mode: str = ""

    def usable(self, group: Group) -> list[str]:
        gpu = ":".join((self.gpu.target, *self.features)) if self.gpu else ""
        return [each for each in group.targets if not gpu or architectures.runs(each, gpu)]

    def is_compiled(self, group: Group) -> bool:
        """Whether it needs no PTX."""
        return not all(map(architectures.needs_jit, self.usable(group)))


def judge(family: Sequence[Binary], asked: Question) -> Iterator[Finding]:
    """A file without code for the GPU is only a note where the package has other files for it, and so must choose."""
    files = list(filter(has_code, family))
    lacks = {each: reason for each in files if (reason := _lack(each, asked))}
    core = [each for each in files if any(fnmatchcase(each.path, pattern) for pattern in known_packages.CORE_KERNELS)]
    serving = [each for each in core or files if each not in lacks]
    by_design = bool(core) or any(asked.is_compiled(group) for each in serving for group in each.groups)
    deciding = [each for each in core or files if each in lacks and not (serving and (by_design or _is_for_few(each)))]
    if deciding:
        # One of them may do, so a file that cannot be judged leaves it open.
        open_ = [each for each in deciding if lacks[each].verdict == "unknown" and not serving]
        yield from _merged([lacks[each] for each in open_ or deciding])
        return
    chosen = "The package has other code for it, so only the features that need this will fail."
    yield from _merged([each.as_note(verdict="fits", cure=chosen) for each in lacks.values()])
    yield from _merged([note for each in files if each not in lacks and (note := _by_ptx(each, asked))])


def has_code(file: Binary) -> bool:
    return bool(file.groups or file.unread)


def serves(file: Binary, asked: Question) -> bool:
    return any(map(asked.usable, file.groups))


def _ordinary(file: Binary) -> Group:
    """The modules that are compiled for the build's whole list of GPUs. Others are for some, and chosen at run time."""
    general = [each for each in file.groups if not all(map(architectures.is_specific, each.targets))]
    return max(general or file.groups, key=lambda each: each.modules * max(len(_gpus(each)), 1))


def _gpus(group: Group) -> set[str]:
    return {architectures.gpu_of(each) for each in group.targets if not architectures.needs_jit(each)}


def _is_for_few(file: Binary) -> bool:
    targets = [name for each in file.groups for name in each.targets]
    return architectures.is_named_for_one(file.path) or all(map(architectures.is_specific, targets))


def _lack(file: Binary, asked: Question) -> Finding | None:
    if not file.groups:
        return _unread(file)
    main = _ordinary(file)
    if asked.usable(main):
        too_new = None if asked.is_compiled(main) else _ptx(file, main, asked)
        return too_new if too_new and too_new.verdict != "fits" else _packed(file, [main], asked)
    others = [each for each in file.groups if asked.usable(each)]
    count = sum(each.modules for each in others)
    # A library may have a set of modules for each GPU.
    if len(_gpus(main)) == 1 and any(asked.is_compiled(each) and not _gpus(each) & _gpus(main) for each in others):
        return _packed(file, others, asked)
    if file.unread:
        return _unread(file)
    has = some(architectures.in_order(name for each in file.groups for name in each.targets), 12)
    total = sum(each.modules for each in file.groups)
    evidence = f"has code for {has}, and none that runs on {asked.gpu}"
    verdict: FitVerdict = "unknown" if count >= _FEW * main.modules else "will-not-run"
    if count:
        evidence = f"has code that runs on {asked.gpu} in only {count} of its {total} compiled files"
    return finding(verdict, _MISSING, file.path, evidence, _rebuild(file, asked), file.package)


def _packed(file: Binary, groups: Sequence[Group], asked: Question) -> Finding | None:
    """The driver takes compiled code where there is any, and does not fall back on PTX if it cannot unpack that."""
    usable = [target for each in groups for target in asked.usable(each)]
    taken = [each for each in usable if not architectures.needs_jit(each)] or usable
    least = asked.table.zstd
    if not (least and asked.driver and major(asked.driver) < int(least) and set(taken) <= set(file.zstd)):
        return None
    evidence = f'is packed with zstd, which needs driver {least} or later, or gives "kernel image is invalid"'
    cure = "Upgrade the host's driver, or compile it with nvcc's --compress-mode=none."
    return finding("will-not-run", "driver-too-old", file.path, evidence, cure, file.package)


def _unread(file: Binary) -> Finding:
    evidence = "has GPU code that is damaged, or packed in a way that imgkit cannot read"
    return finding("unknown", UNREAD, file.path, evidence, "Try it on the GPU.", file.package)


def _rebuild(file: Binary, asked: Question) -> str:
    if not asked.gpu:
        return "Install a build of it for the GPU."
    target, table, version = asked.gpu.target, asked.table, file.runtime or asked.usual
    if modes := [name for each in file.groups for name in each.targets if architectures.runs(name, target)] * (
        not serves(file, asked)
    ):
        return f"It has {modes[0]}, and the GPU runs as {':'.join(asked.features)}. {asked.sets_mode} sets that mode."
    if not table.supports(version, target):
        return f"{asked.toolkit} {version} cannot compile for {target}. {older(asked)}"
    if file.is_vendors:
        return f"Install a build of it for {target}."
    is_of_torch = asked.lists and ("torch" in file.links or file.family == "torch")
    where = f", as with {gpu_vendors.of(target).to_arch_list(target)} in {asked.lists[0]}" if is_of_torch else ""
    first = table.first.get(target)
    since = f" That takes {asked.toolkit} {first} or later." if first and int(version or 0) <= major(first) else ""
    return f"Install a build for {target}, or compile it for that{where}.{since}"


def older(asked: Question) -> str:
    """The cure for a GPU that the toolkit has dropped."""
    target = asked.gpu.target if asked.gpu else ""
    last = max((each for each in asked.table.oldest if asked.table.supports(each, target)), key=int, default="")
    return f"Use a build for {asked.toolkit} {last} that has {target}." if last else "Use a later GPU."


def _ptx(file: Binary, group: Group, asked: Question) -> Finding:
    """Its verdict is `fits` where the driver can compile it, or no driver is asked about."""
    table = asked.table
    toolkit = next((each for isa, each in table.ptx.items() if numbers(isa) >= numbers(group.isa)), None)
    least = toolkit and table.driver_for(toolkit)
    needed = f"driver {least} or later" if least else f"a driver after {max(table.drivers, key=int, default=0)}"
    verdict = unless(table.has(asked.driver, toolkit)) if asked.driver else "fits"
    evidence = f"has only PTX {group.isa}{f' for {asked.gpu}' if asked.gpu else ''}, and compiling that takes {needed}"
    cure = f"Use such a driver, or compile it for {asked.gpu.target if asked.gpu else 'the GPU'}."
    return finding(verdict, _PTX, file.path, evidence, cure, file.package)


def _by_ptx(file: Binary, asked: Question) -> Finding | None:
    """A note for a file that runs on the GPU, if the driver must first compile some of its PTX."""
    groups = [each for each in file.groups if asked.usable(each) and not asked.is_compiled(each)]
    if not groups:
        return None
    reason = _ptx(file, max(groups, key=lambda each: numbers(each.isa)), asked)
    if _ordinary(file) in groups:
        cure = "The driver compiles it at its first use, which can take minutes."
        return reason.as_note(verdict="fits", kind="ptx", cure=cure)
    if asked.driver and reason.verdict == "fits":
        return None
    evidence = reason.evidence.replace("has only", "has some kernels only as")
    return reason.as_note(verdict="fits", evidence=evidence, cure="On an older one, the features that need them fail.")


def _merged(reasons: Sequence[Finding]) -> Iterator[Finding]:
    """Merges the findings that differ only in their file."""
    alike: dict[Finding, list[str]] = {}
    for each in reasons:
        alike.setdefault(replace(each, subject=""), []).append(each.subject)
    for reason, (first, *rest) in alike.items():
        also = f". The same goes for {some([path.rpartition('/')[2] for path in rest], 3)}" if rest else ""
        yield replace(reason, subject=first, evidence=reason.evidence + also)
