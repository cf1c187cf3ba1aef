"""The check kinds, one module each."""

from imgkit.verify.check import Test
from imgkit.verify.kinds.all_reduce import AllReduceTest
from imgkit.verify.kinds.collective import CollectiveTest
from imgkit.verify.kinds.command import CommandTest
from imgkit.verify.kinds.elf import ElfTest
from imgkit.verify.kinds.file import FileTest
from imgkit.verify.kinds.package import PackageTest
from imgkit.verify.kinds.platform import PlatformTest
from imgkit.verify.kinds.python import PythonTest

KINDS: dict[str, type[Test]] = {
    cls.kind: cls
    for cls in (CommandTest, PackageTest, FileTest, PythonTest, PlatformTest, CollectiveTest, ElfTest, AllReduceTest)
}
