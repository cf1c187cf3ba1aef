"""The `file` step."""

import json
import posixpath
from dataclasses import dataclass

from imgkit.config import values
from imgkit.config.decoding import InvalidError, key
from imgkit.config.embedded import RecipeFile, RecipeTree
from imgkit.config.values import Location
from imgkit.guest.support import Json, digest
from imgkit.steps import shell
from imgkit.steps.action import Action, Entry, Output

SCRIPT_ADVICE = "Save it as UTF-8 without a byte order mark, with LF line endings."


@dataclass(frozen=True, kw_only=True)
class File(Action):
    """Put a file or folder of the recipe into the image."""

    kind = "file"
    files_are = "embedded"
    source: RecipeTree = key("A file or folder of the recipe.", name="from")
    to: values.AbsolutePath = key("Its path in the image. A file keeps its name if this ends in /.")
    mode: values.Mode | None = key("By default 0755 for a file that starts with #!, else 0644.", None)
    installed_as: Location | None = key("Where a single file ends up in the image, if a build moves it.", None)
    temporary: bool = key("A later step may change or remove it; verification leaves it alone.", False)

    def __post_init__(self) -> None:
        if self.installed_as and self.source.is_folder:
            raise InvalidError("'installed_as' goes with a single file", at="installed_as")
        for _, file, mode in self.placed():
            if int(mode, 8) & 0o111 and (fault := file.start_fault()):
                raise InvalidError(fault, at="from", advice=SCRIPT_ADVICE)

    def placed(self) -> list[tuple[str, RecipeFile, str]]:
        """Each file with its path in the image and its mode."""
        placed = []
        for file in self.source.files:
            path = self.to
            if self.source.is_folder:
                path = posixpath.join(path, file.name)
            elif path.endswith("/"):
                path += posixpath.basename(file.name)
            program = file.data.removeprefix(b"\xef\xbb\xbf").startswith(b"#!")
            placed.append((posixpath.normpath(path), file, self.mode or ("0755" if program else "0644")))
        return placed

    @property
    def title(self) -> str:
        return f"file {self.to}"

    @property
    def meaning(self) -> object:
        return [[[path, digest(file.data), int(mode, 8)] for path, file, mode in self.placed()], self._record]

    @property
    def asserts(self) -> tuple[Entry, ...]:
        record = self._record
        return (Entry(self.kind, record["name"], record["fingerprint"]),)

    @property
    def named_files(self) -> tuple[str, ...]:
        return () if self.source.is_folder else tuple(path for path, _, _ in self.placed())

    def render(self, out: Output) -> None:
        out.run(self.commands())

    def commands(self) -> str:
        embedded = [shell.embed(path, file.data, mode) for path, file, mode in self.placed()]
        return "\n".join([*embedded, shell.append(self._record)])

    @property
    def _record(self) -> Json:
        """Its manifest entry, which is known before the build."""
        extra = {name: value for name in ("temporary", "installed_as") if (value := getattr(self, name))}
        listed = [{"path": path, "sha256": digest(file.data), **extra} for path, file, _ in self.placed()]
        mark = (digest(json.dumps(listed).encode()) or "")[:16]
        name = listed[0]["path"] if len(listed) == 1 else posixpath.normpath(self.to)
        return {"kind": self.kind, "name": name, "outcome": "written", "fingerprint": mark, "files": listed}
