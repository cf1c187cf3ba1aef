"""A library that something loads needs one that is nowhere in the image, or torch one that it cannot find."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from posixpath import basename, dirname

from imgkit.facts import known_packages, shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.natives import Native, Natives, Stray
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some


def judge(image: Overview, natives: Natives) -> Iterator[Finding]:
    for file in natives.files:
        if file.libraries and not is_spare(image, file):
            evidence = f"needs {some(file.libraries)}, which the image does not have"
            evidence += f"; {file.loaded_by} loads it" if file.loaded_by else ""
            evidence += f"; it is the only {file.sole} of {file.package}" if file.sole else ""
            cure = f"Install that, or a build of {file.package or 'it'} without it."
            cure += " opencv-python-headless is one." * str(file.package).startswith("opencv-python ")
            cure += f" `imgkit blame IMAGE {file.libraries[0]}` tells whether a step removed it."
            yield RULE.fault(file.path, evidence, cure, imports=[file.module])
        elif file.opens:
            evidence = f"opens {some(file.opens)} as soon as it uses a GPU, and the image does not have that"
            yield RULE.fault(file.path, evidence, "Install that. If the image is for the CPU alone, `accept` this.")
    for folder, strays in _by_folder(stopping_torch(image, natives)).items():
        names = some([basename(each.path) for each in strays])
        evidence = f"needs {names}, which the image has in {folder}, where the loader does not look"
        cure = "Add that folder to LD_LIBRARY_PATH, or to /etc/ld.so.conf.d and run ldconfig."
        if listed_in := strays[0].listed_in:
            evidence, cure = f"{evidence}: {listed_in} lists it, and the cache is older", "Run ldconfig."
        yield RULE.fault(strays[0].needer, evidence, cure, packages=["torch"], imports=["torch"])


def is_spare(image: Overview, file: Native) -> bool:
    """Whether it is an optional extension that the application does not import."""
    is_core = any(fnmatchcase(file.path, pattern) for pattern in known_packages.CORE_KERNELS)
    return (
        file.is_optional
        and not is_core
        and all(file.path not in each.application.extensions for each in image.start.code)
    )


def stopping_torch(image: Overview, natives: Natives) -> list[Stray]:
    """An entrypoint that may set the path leaves them a note."""
    return [each for each in natives.elsewhere if each.stops_torch and not image.start.sets_paths]


def _by_folder(strays: list[Stray]) -> dict[str, list[Stray]]:
    found: dict[str, list[Stray]] = {}
    for each in strays:
        found.setdefault(dirname(each.path), []).append(each)
    return found


RULE = Rule("missing-library", judge, shared_requests.native_libraries)
