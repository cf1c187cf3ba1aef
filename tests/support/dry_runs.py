"""A dry run of one module, with no container."""

import os

from imgkit import vendors
from imgkit.facts.error_causes import Setting
from imgkit.guest.probe.run import dry_run
from imgkit.verify.trial.dry_run import death_of
from support import downloads


def error_of(folder, monkeypatch, source, packages=(), script="", command="uvicorn", more=()):
    """The error that counts, if any. A source with no `app` is a script. `more` are the paths of its other modules."""
    if packages:
        monkeypatch.setenv("PYTHONPATH", str(downloads.installed("-".join(packages), *packages)))
    (path := folder / "main.py").write_text(source)
    entry = ("app", "main:app") if "\napp = " in source and "\napp()" not in source else ("script", str(path))
    (start := folder / "start").write_text(script)
    findings = dry_run.gather(
        [*entry, [str(path), *map(str, more)], [str(folder)], str(folder), command, [str(start)]], 120
    )
    setting = Setting(vendors.builtin(), os.environ, str(folder))
    deaths = (death_of(each, setting, lambda _: "") for each in (findings.failures if findings else ()))
    return next((each.said for each in deaths if each), "")
