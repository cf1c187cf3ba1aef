"""Fills the templates of the Dockerfile's frame."""

import contextlib
import functools

import jinja2

from imgkit import __version__
from imgkit.dockerfile.options import CA_SECRET
from imgkit.steps import quoting
from imgkit.util.cache import Cache
from imgkit.util.files import TEMPLATES


def fill(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


class _Compiled(jinja2.BytecodeCache):
    """Compiling the templates takes far longer than filling them."""

    _cache = Cache("templates")
    _prefix = f"{__version__}-{jinja2.__version__}-"

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(EOFError):
            bucket.bytecode_from_string(self._cache.read(self._prefix + bucket.key))

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        self._cache.write(self._prefix + bucket.key, bucket.bytecode_to_string())


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        bytecode_cache=_Compiled(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters |= quoting.FILTERS
    environment.globals["CA_SECRET"] = CA_SECRET
    return environment
