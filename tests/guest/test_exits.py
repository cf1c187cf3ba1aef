"""A check does not pass on a process that left early, or that crashed on its way out."""

import pytest
from support.roots import compiled, load_checks, misses, probe_here

FOREVER = "import threading; threading.Thread(target=threading.Event().wait).start()\n"
ABORT = "import atexit, os; atexit.register(os.abort)\n"
MODULES = {
    "quits.py": "import sys; sys.exit(0)",
    "vanishes.py": "import os; os._exit(0)",
    "tool.py": "import sys\ndef main(): sys.exit(0)",
    "aborts.py": ABORT,
    "lingers.py": FOREVER,
    "torch/__init__.py": ABORT + "_C = None",
    "torch/version.py": "__version__ = '2.7.0+cpu'",
}
DESTRUCTOR = "__attribute__((destructor)) void end(void) { *(volatile int *)0 = 1; }"
CASES = [
    ("import quits\nassert False", "quits.py:1 exited with 0 during line 1"),
    ("import quits", "exited with 0"),
    ("import vanishes\nassert False", "exited with 0 before it answered"),
    ("import tool\ntool.main()\nassert False", "during line 2"),
    ("import tool; tool.main(); assert False", "the rest never ran"),
    ("import tool\nassert tool.main()", "the rest never ran"),
    ("import tool\nif tool.main():\n  assert False", "the rest never ran"),
    ("import tool\ndef test():\n  tool.main()\n  assert False\ntest()", "during line 3"),
    ("import tool\nfor n in 1, 2:\n  assert n == 1\n  tool.main()", "the rest never ran"),
    ("import sys; sys.exit('')", "SystemExit"),
    ("import tool\ndef test():\n  tool.main()\nif __name__ == '__main__':\n  test()", ""),
    ("import unittest\nclass T(unittest.TestCase):\n  def test(self): pass\nunittest.main()", ""),
    ("import sys\nif True: sys.exit(0)\nassert False", ""),
    ("exit()\nassert False", ""),
    ("import aborts", "signal 6 (Aborted) as it exited"),
    ("import ctypes; ctypes.CDLL('./destructor.so')", "signal 11"),
    ("import lingers, aborts", "signal 6"),
    ("import atexit, os; atexit.register(os._exit, 3)", "ended with 3"),
    ("import lingers", ""),
    ("import atexit, time; atexit.register(time.sleep, 999)", ""),
    ("from concurrent.futures import ThreadPoolExecutor as P; pool = P(); pool.submit(int)", ""),
    ({"python": "quits"}, "SystemExit"),
    ({"python": "aborts"}, "as it exited"),
    ({"platform": "cpu"}, "as it exited"),
    ({"command": 'test -z "$LC_CTYPE"'}, ""),
]


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exits")
    (folder / "torch").mkdir()
    for name, text in MODULES.items():
        (folder / name).write_text(text)
    (folder / "destructor.so").write_bytes(compiled(DESTRUCTOR))
    listed = [each if isinstance(each, dict) else {"python": {"code": each}} for each, _ in CASES]
    checks, scope = load_checks(folder, listed)
    answers = probe_here(folder, [check.request(scope) for check in checks])
    return [misses(check.judge(answer, scope)) for check, answer in zip(checks, answers, strict=True)]


@pytest.mark.parametrize("number", range(len(CASES)), ids=lambda number: str(CASES[number][0])[:60])
def test_a_check_passes_only_if_it_ran_to_its_end_and_exited_cleanly(seen, number):
    expected = CASES[number][1]
    assert expected in seen[number] if expected else not seen[number]
