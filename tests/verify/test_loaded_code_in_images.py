"""What the image's command loads, in a real container. test_loaded_code.py has the cases."""

import pytest
from support.images import NETWORK, docker, unique

from imgkit import api

INSTALL = """
cd $(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))'); ln -s $PWD /site
for name in removed replaced hidden sound; do
  mkdir $name $name-1.dist-info; echo 'A = 1' > $name/__init__.py; echo one > $name/fast.so
  printf 'Name: %s\\nVersion: 1\\n' $name > $name-1.dist-info/METADATA
  printf '%s,,\\n' $name/__init__.py $name/fast.so > $name-1.dist-info/RECORD
done
mkdir app; echo 'print("old")' > app/__init__.py; cp -r app /opt/old
"""
START = """#!/bin/sh
export PYTHONPATH=/opt/first
exec setpriv --reuid 1000 --regid 1000 --clear-groups python3 -c "import app"
"""
AFTERWARDS = """
FROM {}
RUN cd /site; rm -r removed; mkdir /opt/first; cp -r hidden /opt/first; cp -r /opt/old /opt/first/app; \\
    cp -p replaced/fast.so /tmp; echo two > replaced/fast.so; touch -r /tmp/fast.so replaced/fast.so
"""


def test_holds_and_patches_fail_in_an_image_that_was_changed_afterwards(project, python):
    patch = {"name": "p", "why": "w", "package": "app", "file": "__init__.py", "find": '"old"', "replace": '"new"'}
    steps, hold = [{"run": INSTALL}, {"patch": patch}], ["removed", "replaced", "hidden", "sound"]
    recipe = project.load(
        name=unique(), base=python, hold=hold, steps=steps, entrypoint="start", files={"start": START}
    )
    [built] = api.build([recipe])
    assert not [miss for each in built.report.results if each.kind == "manifest" for miss in each.misses]
    assert docker("run", "--rm", "--network", "none", built.tags[0]) == "new\n"

    changed = f"imgkit/{unique()}"
    docker("build", "--network", NETWORK, "-t", changed, "-", input=AFTERWARDS.format(built.tags[0]))
    assert docker("run", "--rm", "--network", "none", changed) == "old\n"
    failed = {each.name: each.misses for each in api.verify(recipe, changed).having("failed")}
    assert "loads /opt/first/app/__init__.py. Remove that copy" in failed["patch p"][0].observed
    held = {miss.subject: miss.observed for miss in failed["held packages"] if not miss.advisory}
    assert held.keys() == {"removed", "replaced", "import hidden"}
    assert "was removed" in held["removed"]
    assert "was replaced" in held["replaced"]
    assert "a copy in /opt/first/hidden" in held["import hidden"]


@pytest.mark.parametrize(
    "user", [{"user": "1000"}, {"cmd": ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups", "python3"]}]
)
def test_an_embedded_module_that_the_user_may_not_read_fails(project, python, user):
    steps = [{"file": {"from": "m.py", "to": f"/app/m{mode}.py", "mode": mode}} for mode in ("0600", "0644")]
    project.recipe(base=python, workdir="/app", steps=steps, files={"m.py": "A = 1"}, **user)
    [built] = api.build([api.load("app")])
    [failed] = built.report.having("failed")
    assert "may not read /app/m0600.py" in failed.misses[0].observed
