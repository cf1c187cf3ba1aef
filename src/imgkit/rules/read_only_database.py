"""The application writes to a SQLite file that its user may only read, as when root made it during the build."""

from collections.abc import Iterator

from imgkit.facts.overview import Overview
from imgkit.facts.request import Request, read
from imgkit.guest.probe.accounts import WRITE
from imgkit.guest.probe.read import data_files
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding


def judge(image: Overview, databases: list[data_files.Database]) -> Iterator[Finding]:
    user = image.start.user
    # An entrypoint that starts as root may hand the file over first.
    for each in databases if image.stack.config.get("user") not in ("root", "0") else ():
        if not (user.may(WRITE, each.file) and user.may(WRITE, each.folder)):
            evidence = f"is written by {each.writer}, and user {user.uid} may not write it or its folder"
            yield RULE.fault(
                each.path, evidence, "Give that user both, since SQLite keeps its journal beside the file."
            )


RULE = Rule("read-only-database", judge, lambda _: Request(read(data_files.written_databases)))
