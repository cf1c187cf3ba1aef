"""Will the image work with this GPU and this driver?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from imgkit.facts import architectures, known_packages
from imgkit.facts.needs import Needs
from imgkit.facts.stack import Stack
from imgkit.fit import drivers, kernels, nvidia_require, runtime
from imgkit.fit.host import Gpu
from imgkit.fit.kernels import Question
from imgkit.fit.reason import UNREAD, finding
from imgkit.guest.probe import gpu_vendors
from imgkit.guest.probe.read.gpus import Binary, platforms_among
from imgkit.util.findings import Finding
from imgkit.util.text import some
from imgkit.vendors import Platform
from imgkit.vendors.gpus import major

_VENDOR, _OVERRIDE = "wrong-vendor", "gpu-override"
_ASIDE = "Only the features that need this package will fail."


def platforms_of(stack: Stack, needs: Needs) -> list[str]:
    """Whose hardware it is for, the most telling sign first."""
    signs = [stack.torch.platform] if stack.torch else []
    signs += platforms_among(needs.contents.binaries)
    return [name for name in dict.fromkeys([*signs, stack.platform]) if name != "cpu"]


def judge(stack: Stack, needs: Needs, platform: Platform, gpu: Gpu | None, driver: str | None) -> Iterator[Finding]:
    table = platform.gpus
    if driver and not (table and table.drivers):
        evidence = f"imgkit does not know which drivers of {platform.name} suit which toolkit"
        yield finding(
            "unknown", UNREAD, f"driver {driver}", evidence, "Leave the driver out, and see the vendor's table."
        )
        driver = None
    if not table:
        return
    own = [each for each in needs.contents.binaries if each.platform == platform.name]
    env = stack.env
    yield from _vendor(stack, needs, platform, own, gpu)
    if gpu and (override := _override(env, gpu)):
        yield override[1]
        gpu = override[0]
    if (
        gpu
        and (pruned := needs.contents.pruned)
        and any(architectures.runs(each, gpu.target) for each in pruned.dropped)
    ):
        evidence = f"was pruned for {some(pruned.gpus, 8)}, and has lost the kernel files for {gpu}"
        yield finding(
            "will-not-run", "pruned", "the image", evidence, "Add that GPU to `runs_on`, or to `repack --gpu`."
        )
    if table.brands:
        yield from nvidia_require.judge(env, table, gpu, driver)
    copies = [each for each in needs.contents.drivers if each.platform == platform.name]
    loaded = drivers.loaded(copies, stack, table, gpu, driver)
    yield from loaded.reasons
    vendor = gpu_vendors.of(gpu.target if gpu else "")
    features = vendor.features(env, gpu.features) if gpu else ()
    toolkit = platform.toolkit.name if platform.toolkit else platform.name
    asked = Question(
        table, gpu, loaded.version, platform.signs.arch_list, features, toolkit, sets_mode=vendor.sets_mode(env)
    )
    libraries = [each for each in needs.contents.libraries or () if each.platform == platform.name]
    yield from runtime.libraries(libraries, own, stack, asked)
    reasons = list(_packages(stack, platform, own, asked))
    if compat := loaded.compat:
        lifted = set(_packages(stack, platform, own, replace(asked, driver=compat.version)))
        reasons = [
            each if each in lifted or each.verdict == "fits" else drivers.doubted(compat, each) for each in reasons
        ]
    yield from reasons


def _vendor(
    stack: Stack, needs: Needs, platform: Platform, own: Sequence[Binary], gpu: Gpu | None
) -> Iterator[Finding]:
    torch, where = stack.torch, str(gpu or "a GPU")
    if torch and torch.platform != platform.name:
        cure = f"Install a torch that is built for {platform.name}."
        is_aside = torch.platform == "cpu" and any(each.groups and not each.is_vendors for each in own)
        evidence = f"is built for {torch.platform}, and cannot use {where}"
        yield finding(
            "fits" if is_aside else "will-not-run", _VENDOR, "torch", evidence, cure, f"torch {torch.version}"
        )
    elif torch:
        if gpu and not any(kernels.has_code(each) for each in own if each.family == "torch"):
            evidence = "has no GPU code where imgkit can read it"
            yield finding("unknown", UNREAD, "torch", evidence, "Try it on the GPU.", f"torch {torch.version}")
    elif (package := _for_cpu(stack)) and all(each.is_vendors for each in own):
        evidence, cure = f"is built for the CPU alone, and cannot use {where}", known_packages.CPU_BUILDS[package].cure
        yield finding("will-not-run", _VENDOR, package, evidence, cure, f"{package} {stack.packages[package]}")
    elif not own:
        other = next((each for each in needs.contents.binaries if each.groups or each.runtime), None)
        if other or stack.platform not in ("cpu", platform.name):
            subject, package, name = (
                (other.path, other.package, other.platform) if other else ("the image", "", stack.platform)
            )
            evidence = f"is for {name}, and nothing in the image is for {where}"
            yield finding("will-not-run", _VENDOR, subject, evidence, f"Use an image for {platform.name}.", package)
        else:
            evidence = f"has no GPU code and no runtime that imgkit can read, so it may not use {where} at all"
            yield finding("unknown", UNREAD, "the image", evidence, "Try it on the GPU.")
    elif gpu and platform.gpus and not platform.gpus.oldest and not any(map(kernels.has_code, own)):
        evidence = "is or needs the GPU's runtime, and the image has no GPU code that imgkit can read"
        yield finding("unknown", UNREAD, own[0].path, evidence, "Try it on the GPU.", own[0].package)


def _for_cpu(stack: Stack) -> str:
    """A framework that is installed without its part for a GPU."""
    for name, build in known_packages.CPU_BUILDS.items():
        if name in stack.packages and not any(
            fnmatchcase(package, each) for package in stack.packages for each in build.unless
        ):
            return name
    return ""


def _override(env: Mapping[str, str], gpu: Gpu) -> tuple[Gpu, Finding] | None:
    """The GPU that the image's variables make the runtime see, if that is another."""
    vendor = gpu_vendors.of(gpu.target)
    if not (override := vendor.override(env, gpu.target)):
        return None
    (target, can_work), variable = override, vendor.override_variable
    evidence = f"is {env[variable]}, so {gpu} is given the code for {target}"
    if not can_work:
        return gpu, finding("will-not-run", _OVERRIDE, variable, f"{evidence}, of another generation", "Unset it.")
    note = finding("fits", _OVERRIDE, variable, evidence, "The vendor does not promise that this works.")
    return replace(gpu, target=target, name=f"{gpu.name} as {target}"), note


def _without_libraries(file: Binary) -> Finding:
    evidence = f"needs {some(file.lacks)} to use a GPU, which the image does not have, and no driver brings"
    cure = "Install that, or a build of the package for the toolkit that the image has."
    return finding("will-not-run", "missing-library", file.path, evidence, cure, file.package)


def _packages(stack: Stack, platform: Platform, own: Sequence[Binary], asked: Question) -> Iterator[Finding]:
    torch = stack.torch if stack.torch and stack.torch.platform == platform.name else None
    of_torch = str(major(torch.toolkit)) if torch and torch.toolkit else ""
    families: dict[str, list[Binary]] = {"torch": []} if torch else {}
    for file in own:
        families.setdefault(file.family, []).append(file)
    if torch and not families["torch"]:
        families["torch"] = [Binary("torch", platform.name, "torch", f"torch {torch.version}", runtime=of_torch)]
    vendors = families.pop(platform.name, [])
    yield from kernels.judge(vendors, asked)

    present = {each.runtime for each in vendors if each.runtime}
    usual = of_torch or min(present, key=int, default="")
    asked = replace(asked, usual=usual)
    # What has kernels decides. Where nothing has, the packages that link the runtime do, or the runtime itself.
    main = {name for name, files in families.items() if name == "torch" or any(map(kernels.has_code, files))}
    has_server = any(name in stack.packages for name in known_packages.SERVERS)
    told: set[tuple[str, str]] = set()
    for name, files in families.items() or [(platform.name, vendors)] * bool(vendors):
        reasons = list(kernels.judge(files, asked)) if families else []
        reasons += map(_without_libraries, (each for each in files if each.lacks))
        if asked.table.drivers:
            of_runtime = runtime.judge(*runtime.deciding(files, asked, present, usual), asked)
            # That a toolkit will not do is said of the first package that needs it.
            reasons += (each for each in of_runtime if (each.kind, each.evidence) not in told)
        package = files[0].package.partition(" ")[0]
        is_back_end = has_server and any(fnmatchcase(package, each) for each in known_packages.BACK_ENDS)
        is_optional = all(
            any(fnmatchcase(file.path, each) for each in known_packages.OPTIONAL_KERNELS) for file in files
        )
        if is_back_end or is_optional or (main and name not in main):
            for each in reasons:
                yield each if each.verdict == "fits" else each.as_note(verdict="fits", cure=_ASIDE)
        else:
            told |= {(each.kind, each.evidence) for each in reasons}
            yield from reasons
