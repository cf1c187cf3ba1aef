from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress, reports, selection
from imgkit.util.errors import UsageError

app = options.new_command()


@app.command()
@options.with_report_files
def build(
    targets: options.Targets = None,
    every: options.All = False,
    tag: Annotated[
        list[str] | None, typer.Option("--tag", "-t", metavar="REF", help="In place of imgkit/NAME:VARIANT.")
    ] = None,
    no_verify: Annotated[bool, typer.Option("--no-verify", help="Tag without running the checks.")] = False,
    device: options.Device = False,
    strict: options.Strict = False,
    volume: options.Volume = None,
    report: options.ReportFile = None,
    *,
    report_files: options.ReportFiles,
    jobs: options.Jobs = 1,
    variables: options.Set = None,
    base: options.Base = None,
    network: options.Network = None,
    build_arg: options.BuildArg = None,
    arch: options.Arch = None,
    builder: options.Builder = None,
    cache: options.Cache = None,
    context: options.Context = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Run every step again.")] = False,
    pull: Annotated[bool, typer.Option("--pull", help="Pull the bases again, unless they are pinned.")] = False,
    like: options.Like = None,
    quiet: options.Quiet = False,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Render, build and verify, and only then tag.

    \b
    Example:
      imgkit build rocm-vllm:rehearsal --report report.json
    """
    if no_verify and (report or report_files or device or strict or volume):
        raise UsageError("--no-verify makes no report, and runs no trial, device checks or rules")
    recipes = selection.buildable(targets, every, variables, base, project)
    wanted = api.BuildOptions(
        tags=tuple(tag) if tag else None,
        verify=not no_verify,
        device=device,
        strict=strict,
        mounts=tuple(volume or ()),
        network=network,
        build_args=options.build_args(build_arg),
        arch=options.arch_name(arch),
        builder=builder,
        cache=cache,
        context=context,
        no_cache=no_cache,
        pull=pull,
        like=like,
    )
    with progress.showing(len(recipes), quiet) as shown:
        results = api.build(recipes, wanted, jobs=jobs, progress=shown)
    if json:
        output.print_json(results)
    for result in results:
        if result.report and not json and (len(results) == 1 or not result.report.passed):
            reports.show(result.report)
        if result.error:
            output.complain(result.error)
    if not json:
        output.table(
            (
                "failed" if each.error else "verified" if each.report else "not verified",
                each.target,
                " ".join(each.tags) or "no tag",
            )
            for each in results
            if len(results) > 1 or not each.error
        )
        reports.show_incomplete([each.report for each in results if each.report])
    made = [result.report for result in results if result.report]
    reports.write_json(report, made, as_list=every or len(results) > 1)
    reports.write(report_files, made)
    output.finish(result.exit_code for result in results)
