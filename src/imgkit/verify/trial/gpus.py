"""Chooses the GPU that a trial simulates, and describes it from the vendor's table."""

import re
from collections.abc import Mapping

from imgkit import agent
from imgkit.engine.client import Engine
from imgkit.engine.container import UnstartableError
from imgkit.engine.image import Image
from imgkit.facts import needs
from imgkit.fit import host, verdict
from imgkit.fit.gpu import platforms_of
from imgkit.fit.host import Gpu
from imgkit.guest.probe import gpu_vendors
from imgkit.recipe.keys import RunsOn
from imgkit.recipe.model import Recipe
from imgkit.simulator import SimulatedGpu
from imgkit.util.errors import UsageError
from imgkit.vendors import Platforms
from imgkit.vendors.gpus import major, numbers
from imgkit.verify import fit_facts
from imgkit.verify.collect.collector import Collector
from imgkit.verify.collect.overview import UnreadableError, examine


def simulated(gpu: Gpu, driver: str | None, known: Platforms, asked: str = "", is_named: bool = True) -> SimulatedGpu:
    """`asked` are the user's words for it, which may give its memory, as in A100-40GB. By default it has the most."""
    platform = known[gpu.platform]
    table = platform.gpus
    if not table or not table.simulation or gpu.target not in table.simulation.targets:
        raise UsageError(f"imgkit cannot simulate {gpu}", advice="Name a GPU that the platform's `simulation` lists.")
    sizes, limits = table.simulation.products, table.simulation.targets[gpu.target]
    alike = [each.name for each in host.products(known) if each.target == gpu.target and each.name in sizes]
    product = gpu.name if gpu.name in sizes else max(alike, key=lambda name: sizes[name].memory)
    memory = re.search(r"(?i)(?<![\d.])(\d{1,3}) ?Gi?B\b", asked)
    newest = max(table.drivers, key=int, default="")
    driver = (driver or newest) * bool(newest)
    toolkit = table.toolkit_of(driver) if driver else "0"
    ptx = [isa for isa, first in table.ptx.items() if numbers(first) <= numbers(toolkit)]
    is_later = bool(driver) and major(driver) >= int(newest)
    # gfx942 is of generation 9.4, and sm_120 of 12.0.
    is_nvidia = table.simulation.api == "cuda"
    number = int(gpu.target.removeprefix("sm_") if is_nvidia else gpu.target.removeprefix("gfx")[:-1])
    mib = (int(memory[1]) if memory else sizes[product].memory) * 1024
    settings = {
        "api": table.simulation.api,
        "name": f"{table.simulation.maker} {product}",
        "uuid": "GPU-11111111-1111-1111-1111-111111111111",
        "target": gpu.target,
        "architecture": number,
        "major": number // 10,
        "minor": number % 10,
        "runs": " ".join(gpu_vendors.of(gpu.target).targets_for(gpu.target)),
        "memory": mib,
        # Just under what was measured on an H100, scaled to the GPU's size.
        "driver_memory": mib // 128 * is_nvidia,
        "context_memory": sizes[product].multiprocessors * 7 // 2 * is_nvidia,
        "multiprocessors": sizes[product].multiprocessors,
        "threads": limits.threads,
        "blocks": limits.blocks,
        "warp": limits.warp,
        "shared": limits.shared * 1024,
        "shared_per_block": limits.shared_per_block * 1024,
        "shared_by_default": (48 if is_nvidia else limits.shared_per_block) * 1024,
        "reserved": 1024 * (is_nvidia and number >= 80),
        "clusters": int(is_nvidia and number >= 90),
        # A branch stands for its last release.
        "driver": driver if "." in driver else f"{driver}.999",
        "toolkit": _as_number(toolkit, 1000, 10),
        "newest_toolkit": _as_number(table.drivers.get(newest, "0"), 1000, 10),
        "ptx": 9999 if is_later else _as_number(max(ptx, key=numbers, default="0"), 100, 1),
        "compat": next(iter(table.compat), ""),
        "least_driver_bytes": platform.signs.driver.least_bytes if platform.signs.driver else 0,
        "visible": table.simulation.visible,
    }
    listed = tuple((key, str(value)) for key, value in settings.items())
    return SimulatedGpu(gpu.name, driver, table.simulation.api, listed, is_named)


def _as_number(version: str, first: int, second: int) -> int:
    return sum(part * weight for part, weight in zip(numbers(version), (first, second), strict=False))


def can_simulate(gpu: Gpu, known: Platforms) -> bool:
    table = known[gpu.platform].gpus
    return bool(table and table.simulation and gpu.target in table.simulation.targets)


def is_marked(env: Mapping[str, str], known: Platforms) -> bool:
    """Whether an image's variables say that it is for a GPU. PyPI's torch does not: many run it on a CPU."""
    tables = (each.gpus.simulation for each in known.values() if each.gpus and each.gpus.simulation)
    return any(env.get(name, "") not in ("", "void", "none") for table in tables for name in table.marks)


def fitting(engine: Engine, image: Image, known: Platforms, driver: str | None = None) -> SimulatedGpu | None:
    """The first common GPU that the image fits. None for one with no software of a vendor that imgkit simulates."""
    if image.arch not in agent.ARCHES:
        return None
    asked = needs.request(image.env, image.user, known)
    try:
        overview, answers = examine(Collector(engine, image, cached=True), known, [asked], deep=False)
    except (UnreadableError, UnstartableError):
        return None
    needed = fit_facts.needs_of(overview, image.arch, answers[asked])
    names = platforms_of(overview.stack, needed) if needed else []
    table = known[names[0]].gpus if names and names[0] in known else None
    has_software = needed and any(each.platform in names[:1] for each in needed.contents.binaries)
    if not needed or not has_software or not table or not table.simulation:
        return None
    fits = verdict.summary(overview.stack, needed, known).gpus
    common = [host.find(name, known) for name in table.simulation.common]
    others = [gpu for target in reversed(fits) if can_simulate(gpu := host.find(target, known), known)]
    chosen = next((each for each in (*common, *others) if each.target in fits), common[0])
    return simulated(chosen, driver, known, is_named=False)


def named_in(recipe: Recipe, image: Image) -> list[SimulatedGpu]:
    """Those of `runs_on`, each once."""
    entries = (each for each in recipe.settings.runs_on if each.arch in (None, image.arch))
    return list(dict.fromkeys(filter(None, (of_entry(each, image, recipe.scope.known) for each in entries))))


def of_entry(entry: RunsOn, image: Image, known: Platforms) -> SimulatedGpu | None:
    described = entry.host(known)
    usable = (gpu for gpu in described.gpus if can_simulate(gpu, known) and image.arch in agent.ARCHES)
    return next((simulated(gpu, described.driver, known, entry.gpu or "") for gpu in usable), None)


def of_recipe(engine: Engine, recipe: Recipe, image: Image) -> list[SimulatedGpu]:
    """None for a recipe that does not say that it is for a GPU."""
    if named := named_in(recipe, image):
        return named
    if not recipe.platform.gpus and not is_marked(image.env, recipe.scope.known):
        return []
    driver = next((each.host(recipe.scope.known).driver for each in recipe.settings.runs_on if each.driver), None)
    return list(filter(None, [fitting(engine, image, recipe.scope.known, driver)]))


def of_check(engine: Engine, recipe: Recipe, image: Image) -> list[SimulatedGpu]:
    """A check that asks for one gets one, whatever the image holds."""
    known, table = recipe.scope.known, recipe.platform.gpus
    if found := of_recipe(engine, recipe, image):
        return found
    if not table or not table.simulation:
        advice = "Set `platform` to cuda or rocm, or name a GPU in `runs_on`."
        raise UsageError(f"a check has `device: simulated`, and {recipe.platform.name} has no such GPU", advice=advice)
    return [simulated(host.find(table.simulation.common[0], known), None, known, is_named=False)]
