"""The `copy` step."""

import json
import posixpath
from dataclasses import dataclass
from typing import Annotated

from imgkit.config import values
from imgkit.config.build_context import LocalPath
from imgkit.config.decoding import InvalidError, Pattern, key, one_of
from imgkit.config.dockerignore import has_wildcard
from imgkit.guest.support import HOME, RECORDS
from imgkit.registry.reference import ImageName
from imgkit.steps.action import Action, Entry, Output
from imgkit.steps.quoting import exec_form, word

CopyPath = Annotated[values.AbsolutePath, Pattern(r"[^\\$\"'*?\[]+", "a path free of \\ $ quotes and wildcards")]
CopyPattern = Annotated[values.AbsolutePath, Pattern(r"[^\\$\"']+", "a path free of \\ $ and quotes")]
Owner = Annotated[str, Pattern(r"\w[\w.-]*(?::\w[\w.-]*)?", "an owner such as app or 1000:1000")]
_COPIED = f"{HOME}/copied.jsonl"
_ENTRY = word('{"kind": "copy", "stage": "%s", "from": %s, "to": %s, "into_folder": %s, "entries": [')


@dataclass(frozen=True, kw_only=True)
class Copy(Action):
    """Copy a file, or a folder's contents, from the project, from an image or from an earlier stage."""

    kind = "copy"
    runs = False
    local: LocalPath | None = key("A file or folder of the project, from the recipe's folder; * and ? match.", None)
    image: ImageName | None = key("The image to copy from.", None)
    stage: values.Slug | None = key("The stage to copy from.", None)
    source: CopyPattern | None = key("The path in that image or stage; * and ? match.", None, name="from")
    to: CopyPath = key("The path here. End it with / to copy into a folder.")
    owner: Owner | None = key("Who owns the copies, as USER or USER:GROUP.", None)

    def __post_init__(self) -> None:
        one_of("'copy'", stage=self.stage, image=self.image, local=self.local)
        if self.local and self.source:
            raise InvalidError("'local' is the path itself, so it takes no 'from'", at="from")
        if not self.local and not self.source:
            raise InvalidError("'copy' needs 'from'", advice="The path in that image or stage.")
        if has_wildcard(self._path) and not self.to.endswith("/"):
            raise InvalidError(f"{self._path} can match several files, so 'to' must end with /", at="to")

    @property
    def _path(self) -> str:
        return self.local.path if self.local else self.source or ""

    @property
    def title(self) -> str:
        return f"copy {self._path} " + (f"to {self.to}" if self.local else f"from {self.stage or self.image}")

    @property
    def asserts(self) -> tuple[Entry, ...]:
        """The entries of the stage's own steps come along, and those steps assert them."""
        return ()

    @property
    def stages(self) -> tuple[str, ...]:
        return (self.stage,) if self.stage else ()

    @property
    def images(self) -> tuple[str, ...]:
        return (self.image,) if self.image else ()

    @property
    def local_paths(self) -> tuple[LocalPath, ...]:
        return (self.local,) if self.local else ()

    @property
    def named_files(self) -> tuple[str, ...]:
        """Where the source ends up if it is one file. Without its /, `to` may be a folder all the same."""
        inside = posixpath.join(self.to, posixpath.basename(self._path))
        return () if has_wildcard(self._path) else (posixpath.normpath(self.to), posixpath.normpath(inside))

    def render(self, out: Output) -> None:
        flags = {"from": out.pinned(self.image) if self.image else self.stage, "chown": self.owner}
        given = "".join(f"--{name}={value} " for name, value in flags.items() if value)
        out.instruction(f"COPY {given}{exec_form([self._path, self.to])}")
        if not self.stage or not out.has_records(self.stage):
            out.watch()
            return
        out.instruction(f"COPY --from={self.stage} {RECORDS} {_COPIED}")
        out.run(
            f"if [ -d {word(self.to)} ]; then folder=true; else folder=false; fi",
            f"{{ printf {_ENTRY}\n  {self.stage} {word(json.dumps(self.source))} {word(json.dumps(self.to))} $folder;\n"
            rf"  sed '$!s/$/,/' {_COPIED} | tr -d '\n'; echo ']}}'; }} >> {RECORDS}",
            f"rm {_COPIED}",
        )
