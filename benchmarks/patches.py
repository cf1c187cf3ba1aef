"""Large patches, each beside one a tenth of its size."""

import difflib

from benchmarks.measure import imgkit, in_line


def _source(lines, every, call):
    """Python in which one line of `every` makes `call`."""
    return [f"value_{n} = {call if n % every == every // 2 else 'other'}({n})\n" for n in range(lines)]


def _check(project, name, lines, code=0, **patch):
    project.write(f"tree/{name}", "".join(lines))
    project.recipe(base="debian:13", steps=[{"patch": {"name": "large", "why": "Timing.", "root": "/src", **patch}}])
    return imgkit("patch", "check", "app", "--tree", "tree", code=code)


def anchors(project, images):
    edit = {"file": "module.py", "find": "old(", "replace": "new("}
    costs = [_check(project, "module.py", _source(count * 5, 5, "old"), count=count, **edit) for count in (100, 1000)]
    yield in_line("an anchored replace, 1,000 times in 5,000 lines", *costs)


def hunks(project, images):
    for work, name, call, code in (
        ("a diff of 1,000 hunks in 50,000 lines", "kernels.cu", "old", 0),
        ("that diff, with every hunk stale", "kernels.cu", "moved", 4),
        ("that diff in a Python file, which is also compiled", "module.py", "old", 0),
    ):
        costs = []
        for lines in (5000, 50_000):
            sides = (_source(lines, 50, each) for each in ("old", "new"))
            project.write("recipes/app/a.diff", "".join(difflib.unified_diff(*sides, f"a/{name}", f"b/{name}")))
            costs.append(_check(project, name, _source(lines, 50, call), code, diff="a.diff"))
        yield in_line(work, *costs)
