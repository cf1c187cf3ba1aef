"""The `copy` step."""

import json
from dataclasses import dataclass
from typing import Annotated

from imgkit.config import values
from imgkit.config.shape import Pattern, key
from imgkit.guest.support import HOME, RECORDS
from imgkit.steps.action import Action, Entry, Output
from imgkit.steps.quoting import exec_form, word

CopyPath = Annotated[values.AbsolutePath, Pattern(r"[^\\$\"'*?\[]+", "a path free of \\ $ quotes and wildcards")]
_COPIED = f"{HOME}/copied.jsonl"
_ENTRY = word('{"kind": "copy", "stage": "%s", "from": %s, "to": %s, "into_folder": %s, "entries": [')


@dataclass(frozen=True, kw_only=True)
class Copy(Action):
    """Copy a file, or a folder's contents, from an earlier stage."""

    kind = "copy"
    runs = False
    stage: values.Slug = key("The stage to copy from.")
    source: CopyPath = key("The path in that stage.", name="from")
    to: CopyPath = key("The path here.")

    @property
    def title(self) -> str:
        return f"copy {self.source} from {self.stage}"

    @property
    def asserts(self) -> tuple[Entry, ...]:
        """The entries of the stage's own steps come along, and those steps assert them."""
        return ()

    @property
    def stages(self) -> tuple[str, ...]:
        return (self.stage,)

    def render(self, out: Output) -> None:
        out.instruction(f"COPY --from={self.stage} {exec_form([self.source, self.to])}")
        if not out.has_records(self.stage):
            out.watch()
            return
        out.instruction(f"COPY --from={self.stage} {RECORDS} {_COPIED}")
        out.run(
            f"if [ -d {word(self.to)} ]; then folder=true; else folder=false; fi",
            f"{{ printf {_ENTRY}\n  {self.stage} {word(json.dumps(self.source))} {word(json.dumps(self.to))} $folder;\n"
            rf"  sed '$!s/$/,/' {_COPIED} | tr -d '\n'; echo ']}}'; }} >> {RECORDS}",
            f"rm {_COPIED}",
        )
