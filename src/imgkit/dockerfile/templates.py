"""Fills the templates of the Dockerfile's frame."""

import contextlib
import functools
import os

import jinja2

from imgkit import __version__
from imgkit.dockerfile.options import CA_SECRET
from imgkit.steps import quoting
from imgkit.util.files import TEMPLATES, state_folder


def fill(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Compiling the templates takes far longer than filling them. Where they cannot be kept, they are not."""

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError, EOFError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):
            os.makedirs(self.directory, exist_ok=True)
            super().dump_bytecode(bucket)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        bytecode_cache=_Compiled(str(state_folder() / "templates"), f"{__version__}-{jinja2.__version__}-%s"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters |= quoting.FILTERS
    environment.globals["CA_SECRET"] = CA_SECRET
    return environment
