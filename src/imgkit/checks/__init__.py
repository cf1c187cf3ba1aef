"""The check kinds, one module each."""

from imgkit.checks.all_reduce import AllReduceTest
from imgkit.checks.check import Test
from imgkit.checks.collective import CollectiveTest
from imgkit.checks.command import CommandTest
from imgkit.checks.elf import ElfTest
from imgkit.checks.file import FileTest
from imgkit.checks.package import PackageTest
from imgkit.checks.platform import PlatformTest
from imgkit.checks.python import PythonTest

KINDS: dict[str, type[Test]] = {
    cls.kind: cls
    for cls in (CommandTest, PackageTest, FileTest, PythonTest, PlatformTest, CollectiveTest, ElfTest, AllReduceTest)
}
