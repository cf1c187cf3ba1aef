"""Which driver library a program gets, where the image has one of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from imgkit.fit import nvidia_require
from imgkit.fit.host import Gpu
from imgkit.fit.reason import finding, unless
from imgkit.guest.probe.read.gpus import DriverCopy
from imgkit.util.findings import Finding, FitVerdict
from imgkit.vendors.gpus import major

_HIDDEN, _COMPAT = "driver-hidden", "compat"
_IF = "That works only for data-centre GPUs, on the driver branches that NVIDIA lists for it"


@dataclass(frozen=True)
class Loaded:
    """The `version` that programs are sure to get, and a `compat` copy that they may get in its place."""

    version: str | None
    reasons: tuple[Finding, ...] = ()
    compat: DriverCopy | None = None


def loaded(copies: Sequence[DriverCopy], env: Mapping[str, str], gpu: Gpu | None, driver: str | None) -> Loaded:
    others = [_other(each, driver) for each in copies if each.kind != "compat"]
    compat = [each for each in copies if each.kind == "compat"]
    first = min(compat, key=lambda each: not each.how, default=None)
    found = _compat(first, env, gpu, driver) if first else Loaded(driver)
    return Loaded(found.version, (*filter(None, others), *found.reasons), found.compat)


def doubted(copy: DriverCopy, reason: Finding) -> Finding:
    """Turns `will-not-run` into `unknown`, for what would run if the image's compat driver were loaded."""
    evidence = f"{reason.evidence}. The image has driver {copy.version} in {copy.path} for forward compatibility"
    return finding("unknown", reason.kind, reason.subject, f"{evidence}. {_IF}", reason.cure, reason.package)


def _hiding(copy: DriverCopy, verdict: FitVerdict, what: str) -> Finding:
    cure = "Remove it." if copy.how == "a default folder" else f"Remove it, or take it out of {copy.how}."
    evidence = f"loads in place of the host's driver, through {copy.how}, and {what}"
    return finding(verdict, _HIDDEN, copy.path, evidence, cure, copy.package)


def _other(copy: DriverCopy, driver: str | None) -> Finding | None:
    if copy.kind == "stub":
        return _hiding(copy, "will-not-run", "is a stub that drives no device")
    same = nvidia_require.compare(driver, "=", copy.version) if driver and copy.version else None
    only = f"works only with driver {copy.version or 'of its own version'}"
    return None if same else _hiding(copy, unless(same) if driver else "fits", only)


def _compat(copy: DriverCopy, env: Mapping[str, str], gpu: Gpu | None, driver: str | None) -> Loaded:
    markets = set(gpu.markets if gpu else ())
    if not driver or not copy.version:
        verdict: FitVerdict = "unknown" if driver or markets == {"consumer"} else "fits"
        harm = "fails on a newer driver (error 803) or a consumer card (error 804)"
        return Loaded(driver, (_hiding(copy, verdict, harm),) if copy.how else ())
    if not copy.how and major(driver) >= major(copy.version):
        return Loaded(driver)
    if nvidia_require.compare(driver, "=", copy.version):
        return Loaded(driver)
    if (newer := nvidia_require.compare(driver, ">", copy.version)) is not False:
        verdict = "will-not-run" if newer else "unknown"
        return Loaded(driver, (_hiding(copy, verdict, f"is {copy.version}: on any newer one it gives error 803"),))

    listed = nvidia_require.branches(env)
    is_listed = major(driver) in {*listed, major(copy.version)}
    if markets == {"data-centre"} and is_listed:
        evidence = f"lifts driver {driver} to {copy.version}, by forward compatibility"
        return Loaded(copy.version, (finding("fits", _COMPAT, copy.path, evidence, "", copy.package),))
    if markets == {"consumer"}:
        harm, is_certain = "gives error 804 on a consumer card", True
    else:
        harm, is_certain = f"may give error 803 or 804. {_IF}", bool(listed) and not is_listed
    if copy.how:
        reason = _hiding(copy, "will-not-run" if is_certain else "unknown", harm)
    else:
        evidence = (
            f"is newer than driver {driver}, so NVIDIA's container runtime may load it in its place, and it {harm}"
        )
        reason = finding("fits", _COMPAT, copy.path, evidence, "If it does, remove it.", copy.package)
    return Loaded(driver, (reason,), None if is_certain else copy)
