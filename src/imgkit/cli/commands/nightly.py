from pathlib import Path
from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress, reports, selection
from imgkit.util.files import write_whole

app = options.new_command()


@app.command()
@options.with_report_files
def nightly(
    prefix: options.Prefix,
    targets: options.Targets = None,
    every: options.All = False,
    max_age: options.MaxAge = None,
    locked: options.Locked = False,
    summary: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the Markdown summary here too.")] = None,
    bisect: Annotated[bool, typer.Option("--bisect/--no-bisect", help="Find the change that broke a check.")] = True,
    bisect_limit: Annotated[str, typer.Option(metavar="TIME", help="How long each target may be bisected.")] = "30m",
    allow_large_pull: options.AllowLargePull = False,
    *,
    report_files: options.ReportFiles,
    device: options.Device = False,
    strict: options.Strict = False,
    volume: options.Volume = None,
    sign: options.Sign = None,
    jobs: options.Jobs = 1,
    variables: options.Set = None,
    base: options.Base = None,
    network: options.Network = None,
    build_arg: options.BuildArg = None,
    arch: options.Arch = None,
    builder: options.Builder = None,
    cache: options.Cache = None,
    context: options.Context = None,
    quiet: options.Quiet = False,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Plan, build, verify and push dated tags, then move `nightly`. Prints a Markdown summary.

    \b
    Example:
      imgkit nightly --to registry.example.com/team --summary summary.md
    """
    recipes = selection.publishable(targets, every, variables, base, project)
    building = api.BuildOptions(
        device=device,
        strict=strict,
        mounts=tuple(volume or ()),
        network=network,
        build_args=options.build_args(build_arg),
        arch=options.arch_name(arch),
        builder=builder,
        cache=cache,
        context=context,
        allow_large_pull=allow_large_pull,
    )
    with progress.showing(len(recipes), quiet) as shown:
        outcomes = api.nightly(
            recipes,
            prefix,
            building,
            max_age=max_age,
            locked=locked,
            jobs=jobs,
            sign=sign,
            progress=shown,
            bisect=bisect,
            bisect_limit=bisect_limit,
        )
    if json:
        output.print_json(outcomes)
    else:
        output.say(api.nightly_summary(outcomes).rstrip())
    for failed in (each for each in outcomes if each.error):
        output.complain(f"{failed.target}: {failed.error.splitlines()[0]}")
    if summary:
        write_whole(summary, output.clean(api.nightly_summary(outcomes)))
    files = dict(report_files)
    if html := files.pop("html", None):  # its page also has the targets that failed to build
        write_whole(html, api.nightly_html(outcomes))
    reports.write(files, [each.report for each in outcomes if each.report])
    output.finish(each.exit_code for each in outcomes)
