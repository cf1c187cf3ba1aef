"""NVIDIA_REQUIRE_*, by which NVIDIA's container runtime refuses a host.

Each variable must hold. In one, a space means "or" and a comma "and".
"""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping

from imgkit.fit.host import Gpu
from imgkit.fit.reason import finding, unless
from imgkit.util.findings import Finding
from imgkit.vendors.gpus import Gpus, major, numbers

_KIND, _PREFIX = "nvidia-require", "NVIDIA_REQUIRE_"
_TERM = re.compile(
    r"(?i)(?:(cuda|driver|arch)(=|!=|[<>]=?)(\d{1,18}(?:\.\d{1,18})*\.?)|brand(=|!=)([^<>=!].*))", re.ASCII
)
_SIGNS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_PARTS = 4


def stated(env: Mapping[str, str]) -> dict[str, str]:
    """By variable, whether or not NVIDIA_DISABLE_REQUIRE turns them off."""
    found = {name: text for name, text in env.items() if name.startswith(_PREFIX) and "JETPACK" not in name}
    version = re.match(r"v?(\d+)(\.\d+)?", env.get("CUDA_VERSION", ""))
    if version and not env.get(_PREFIX + "CUDA"):
        found["CUDA_VERSION"] = f"cuda>={version[1]}{version[2] or '.0'}"
    return {name: text for name, text in found.items() if text.strip()}


def branches(env: Mapping[str, str]) -> set[int]:
    """NVIDIA's images list the older drivers that their compat package works on."""
    return set(map(int, re.findall(r"driver>=(\d{1,9}),driver<", env.get(_PREFIX + "CUDA", ""))))


def judge(env: Mapping[str, str], table: Gpus, gpu: Gpu | None, driver: str | None) -> Iterator[Finding]:
    if env.get("NVIDIA_DISABLE_REQUIRE") in ("1", "t", "T", "true", "TRUE", "True"):
        return
    brands = [each for market in (gpu.markets if gpu else table.brands) for each in table.brands.get(market, ())]
    for name, text in stated(env).items():
        try:
            holds = _same(_holds(text, table, gpu, driver, brand) for brand in brands)
        except ValueError as error:
            evidence = f"has the term '{error}', which NVIDIA's container runtime refuses as an invalid expression"
            yield finding("will-not-run", _KIND, name, evidence, "Correct it.")
            continue
        if holds is False or (holds is None and driver):
            first, *rest = text.split()
            asks = f"asks for {first}" + (f", or for one of {len(rest)} other kinds of host" if rest else "")
            if holds is None:
                evidence = f"{asks}. Whether this is one depends on the GPU's brand, or the driver's whole version"
                yield finding("unknown", _KIND, name, evidence, "Name the GPU's product and the whole version.")
            else:
                evidence = f"{asks}, so NVIDIA's container runtime refuses to start the image"
                cure = "Use such a host, or an older base. NVIDIA_DISABLE_REQUIRE=1 turns this test off."
                yield finding(unless(holds), _KIND, name, evidence, cure)


def _holds(text: str, table: Gpus, gpu: Gpu | None, driver: str | None, brand: str) -> bool | None:
    """None where it depends on what is not known. As the runtime does, it stops at the first term that decides."""
    found: bool | None = False
    for clause in filter(None, text.split(" ")):
        holds: bool | None = True
        for term in filter(None, clause.split(",")):
            own = _term(term, table, gpu, driver, brand)
            holds = own if own is not True else holds
            if own is False:
                break
        if holds:
            return True
        found = None if holds is None else found
    return found


def _term(term: str, table: Gpus, gpu: Gpu | None, driver: str | None, brand: str) -> bool | None:
    if not (found := _TERM.fullmatch(term)):
        raise ValueError(term[:80])
    if not found[1]:
        return (brand == found[5].lower()) == (found[4] == "=")
    what, sign, bound = found[1].lower(), found[2], numbers(found[3])
    if what == "arch":
        return _compare(divmod(int(gpu.target[3:]), 10), sign, bound) if gpu else None
    if not driver:
        return None
    if what == "driver":
        return compare(driver, sign, found[3])
    least = numbers(table.toolkit_of(driver))
    is_newer = major(driver) > max(map(int, table.drivers))
    return _same(_compare(each, sign, bound) for each in (least, *[(99,)] * is_newer))


def compare(driver: str, sign: str, other: str) -> bool | None:
    """None where that depends on a part of the driver's version that was not given: 580 may be any of that branch."""
    given, bound = numbers(driver), numbers(other)
    alike = [bound] if bound[: len(given)] == given else []
    return _same(_compare(each, sign, bound) for each in (given, *alike, *[(*given, 9999)] * (len(given) < 3)))


def _compare(one: tuple[int, ...], sign: str, other: tuple[int, ...]) -> bool:
    return bool(_SIGNS[sign](*((*each, *[0] * _PARTS)[:_PARTS] for each in (one, other))))


def _same(answers: Iterable[bool | None]) -> bool | None:
    found = set(answers)
    return found.pop() if len(found) == 1 else None
