"""Where a short command's time goes: the libraries that it must import, imgkit's own modules, and the work."""

import sys

from support.project import IMGKIT, run

from benchmarks.measure import Row, cost, imgkit, medians

# The collector's settings are the command's, and what is imported here is not cleaned up either.
_IMPORTING = "import gc, os, sys; gc.set_threshold(100_000); [__import__(each) for each in sys.argv[1:]]; os._exit(0)"
_LISTING = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from imgkit.cli import main; main()"


def importing(*modules):
    return cost(sys.executable, "-c", _IMPORTING, *modules)


def profile(work, *arguments):
    loaded = run(IMGKIT[0], "-c", _LISTING, *arguments).splitlines()[-1].split()
    loaded = [each for each in loaded if not each.startswith(("__", "_cython", "cython"))]
    libraries = [each for each in loaded if each.partition(".")[0] != "imgkit"]
    theirs, both, whole = medians(
        lambda: importing(*libraries), lambda: importing(*loaded), lambda: imgkit(*arguments), runs=15
    )
    parts = f"Python and libraries: {theirs:.2f} s; imgkit's modules: {both - theirs:.2f} s"
    return Row(work, f"{whole:.2f} s", parts, f"the work: {whole - both:.2f} s")
