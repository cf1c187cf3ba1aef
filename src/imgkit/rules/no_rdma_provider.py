"""libibverbs has no provider, so a collective library finds no adapter and silently falls back to sockets."""

from collections.abc import Iterator

from imgkit.facts import shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.natives import Natives
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some


def judge(image: Overview, natives: Natives) -> Iterator[Finding]:
    if not image.stack.collectives or any(set(each.configured) & set(each.installed) for each in natives.verbs):
        return
    for verbs in natives.verbs[:1]:
        if verbs.configured:
            lack = f"is set up for {some(verbs.configured)}, and has no such lib*-rdmav{verbs.abi}.so"
        elif verbs.installed:
            lack = f"has the provider {some(verbs.installed)}, which no file in /etc/libibverbs.d names"
        else:
            lack = "has no provider"
        evidence = f"{lack}, so {image.stack.collectives[0].library} will find no RDMA adapter and use sockets"
        yield RULE.note(verbs.path, evidence, "Install its release's providers; on Debian, ibverbs-providers.")


RULE = Rule("no-rdma-provider", judge, shared_requests.native_libraries)
