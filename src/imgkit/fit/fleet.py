"""The kinds of host among a cluster's nodes, by the labels that each vendor's GPU operator gives them."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from imgkit.config.decoding import InvalidError
from imgkit.fit.host import Gpu, Host, find
from imgkit.kubernetes.model import Placement
from imgkit.kubernetes.nodes import Node
from imgkit.vendors import Platforms
from imgkit.vendors.gpus import NodeLabels

_DRIVER = re.compile(r"\d{3,4}(\.\d{1,9}){0,3}", re.ASCII)


def kinds(nodes: Sequence[Node], placement: Placement | None, known: Platforms) -> list[tuple[Host, str]]:
    """Each with why no pod would run there, if that is so."""
    alike: dict[tuple[Host, str], list[str]] = {}
    for node in nodes:
        refusal = f"it runs {node.system}" if node.system != "linux" else node.refusal(placement) if placement else ""
        alike.setdefault((_host(node, known), refusal), []).append(node.name)
    found = [(replace(host, nodes=tuple(sorted(names))), refusal) for (host, refusal), names in alike.items()]
    return sorted(found, key=lambda pair: (str(pair[0]), pair[1]))


def selected(placement: Placement, known: Platforms) -> list[Gpu]:
    """The GPUs that a pod selects by name."""
    wanted = (each for term in placement.terms for each in term if each.operator == "In")
    tables = [each.gpus.nodes for each in known.values() if each.gpus]
    labels = [{each.key: value} for each in wanted for value in each.values]
    return list(dict.fromkeys(gpu for each in labels for table in tables if (gpu := _gpu(each, table, known))))


def _host(node: Node, known: Platforms) -> Host:
    gpus, unlisted, driver = [], [], None
    for table in (each.gpus.nodes for each in known.values() if each.gpus):
        offered = [
            name
            for name, count in node.resources.items()
            if count and any(fnmatchcase(name, each) for each in table.resources)
        ]
        if gpu := _gpu(node.labels, table, known):
            gpus.append(gpu)
        else:
            unlisted += [*_filled(table.product, node.labels), *(f"{each} with no labels" for each in offered)][:1]
        driver = driver or next(filter(_DRIVER.fullmatch, _filled(table.driver, node.labels)), None)
    return Host(gpus=tuple(gpus), unlisted=tuple(unlisted), driver=driver, arch=node.arch, surveyed=True)


def _gpu(labels: Mapping[str, str], table: NodeLabels, known: Platforms) -> Gpu | None:
    """The target that the node states outranks the one that a table has for its product."""
    product, stated = (next(_found(_filled(each, labels), known), None) for each in (table.product, table.target))
    if not stated or (product and product.target == stated.target):
        return product
    return replace(stated, name=next(_filled(table.product, labels), stated.name))


def _found(names: Iterable[str], known: Platforms) -> Iterator[Gpu]:
    for name in names:
        with contextlib.suppress(InvalidError):
            yield find(name, known)


def _filled(forms: Iterable[str], labels: Mapping[str, str]) -> Iterator[str]:
    for form in forms:
        if all(labels.get(name) for name in re.findall(r"\{(.*?)\}", form)):
            yield re.sub(r"\{(.*?)\}", lambda found: labels[found[1]], form)
