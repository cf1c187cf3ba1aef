from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress, reports
from imgkit.util.errors import UsageError

app = options.new_command()


@app.command()
def releases(
    repository: Annotated[str, typer.Argument(metavar="REPOSITORY", help="Such as registry.example.com/team/app.")],
    report: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Print the stored report of this version, or of any tag.")
    ] = None,
    arch: Annotated[
        options.Architecture | None, typer.Option(help="With --report, only this image of an index.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many versions, and nightlies, a page has.")] = 20,
    page: Annotated[int, typer.Option(min=1, metavar="N", help="Which page; the newest are on the first.")] = 1,
    every: Annotated[bool, typer.Option("--all", help="Everything, on one page.")] = False,
    json: options.Json = False,
) -> None:
    """List a repository's versions and nightlies with their verdicts. It needs no engine and no recipe.

    \b
    Example:
      imgkit releases registry.example.com/team/app
      imgkit releases registry.example.com/team/app --report 1.2.3
    """
    if report is not None:
        found = api.stored_reports(repository, report, arch=options.arch_name(arch), progress=progress.notes())
        if json:
            output.print_json(found[0] if len(found) == 1 else found)
        for each in () if json else found:
            where = "with" if each.device else "without"
            output.say(
                "\n" * (each is not found[0]) + f"{each.arch}, verified {_when(each.created)} {where} the hardware"
            )
            reports.show(each)
            reports.show_incomplete([each])
        return
    if arch:
        raise UsageError("--arch goes with --report")
    listing = api.releases(repository, limit=None if every else limit, page=page, progress=progress.notes())
    if json:
        output.print_json(listing)
        return
    rows = []
    for row in (*listing.versions, *listing.nightlies):
        notes = [f"also {', '.join(row.also)}"] if row.also else []
        notes += ["no release record"] if not row.released and row in listing.versions else []
        notes += [f"{row.verdict}: {row.detail}"] if row.detail else []
        notes += [f"trial: {row.trial}"] if row.trial not in (None, "ran", "failed") else []
        cells = (row.verdict, _when(row.verified), ",".join(row.architectures), row.digest[7:19])
        rows.append((row.tag, *cells, "; ".join(notes)))
    output.table(rows)
    if not rows:
        output.tell(f"{listing.repository} has no versions or nightlies" + " on this page" * (page > 1))
    if listing.more:
        output.tell(f"{listing.more} older tags follow: --page {page + 1} or --all shows them.")


def _when(created: str | None) -> str:
    return (created or "")[:16].replace("T", " ")
