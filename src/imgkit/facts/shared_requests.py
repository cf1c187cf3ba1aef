"""The requests that several rules share. Equal ones are made once."""

from imgkit.facts import known_packages
from imgkit.facts.request import Request, read
from imgkit.guest.probe.read import damage, metadata, natives
from imgkit.vendors import Platforms


def native_libraries(known: Platforms) -> Request[natives.Natives]:
    supplied = [name for each in known.values() for name in each.driver_libraries]
    given = [name for each in known.values() for name in each.driver_symbols]
    vendor_folders = [name for each in known.values() if each.toolkit for name in each.toolkit.folders]
    drivers = [each.signs.driver for each in known.values() if each.signs.driver]
    question = read(
        natives.gather,
        supplied,
        given,
        vendor_folders,
        drivers,
        known_packages.TORCH_FINDS_WHEELS,
        known_packages.OPTIONAL_EXTENSIONS,
        [each.gpus.runtime for each in known.values() if each.gpus],
    )
    return Request(question, timeout=900)


def damaged_packages(known: Platforms) -> Request[list[damage.Damaged]]:
    return Request(read(damage.gather), timeout=300)


def package_metadata(known: Platforms) -> Request[metadata.Metadata]:
    return Request(read(metadata.gather, known_packages.RANGE_TABLES), timeout=300)
