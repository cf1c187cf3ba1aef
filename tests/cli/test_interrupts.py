"""Ctrl-C at the moments when Python would print a traceback."""

import os
import signal

import pytest
from support.project import IMGKIT, run, with_imgkit

# Python imports this as it starts. The signal comes with the first import of MODULE, in one of several ways.
CUSTOMIZE = """
import atexit, os, signal, sys, time, weakref

def plainly(*_):
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(0.01)

def in_a_finalizer():
    held = weakref.ref(set(), plainly)
    time.sleep(20)

def in_a_new_class():
    class Member:
        __set_name__ = plainly
    class Owner:
        member = Member()

def at_exit():
    atexit.register(plainly)

class Finder:
    def find_spec(self, name, *_):
        if name == os.environ["MODULE"]:
            sys.meta_path.remove(self)
            globals()[os.environ["HOW"]]()

sys.meta_path.insert(0, Finder())
"""


@pytest.fixture
def interrupted(project):
    folder = project.write("hooks/sitecustomize.py", CUSTOMIZE).parent
    path = os.pathsep.join(filter(None, (str(folder), os.environ.get("PYTHONPATH"))))

    def start(command, module, how, **options):
        env = with_imgkit(os.environ | {"PYTHONPATH": path, "MODULE": module, "HOW": how})
        done = run(*command, "list", env=env, check=False, **options)
        return done.returncode, done.stderr.strip()

    return start


@pytest.mark.parametrize("command", [["imgkit"], IMGKIT], ids=["imgkit", "python -m"])
def test_ctrl_c_while_the_command_line_loads_is_silent(interrupted, command):
    assert interrupted(command, "typer", "plainly") == (130, "")


@pytest.mark.parametrize("how", ["plainly", "in_a_finalizer", "in_a_new_class", "at_exit"])
def test_ctrl_c_is_silent_and_never_lost_once_the_command_has_begun(interrupted, how):
    assert interrupted(IMGKIT, "yaml", how) == (130, "")


@pytest.mark.parametrize("module", ["typer", "yaml"])
def test_a_background_job_goes_on_ignoring_it(interrupted, module):
    ignoring = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)}
    assert interrupted(IMGKIT, module, "plainly", **ignoring) == (0, "")
