"""The `source` step."""

import json
from dataclasses import dataclass
from typing import Annotated

from imgkit.config import values
from imgkit.config.decoding import InvalidError, Pattern, key, one_of
from imgkit.guest.support import HOME, RECORDS
from imgkit.steps.action import Action, Entry, Output
from imgkit.steps.quoting import word

_NEEDS_GIT = (
    "{ command -v git > /dev/null || { echo 'imgkit: the image has no git; install it in an earlier step'; exit 4; }; }"
)
_SUBMODULES = "{ git submodule -q update --init --recursive --depth 1 || git submodule -q update --init --recursive; }"
_ENTRY = word(r'{"kind": "source", "name": %s, "outcome": "fetched", "resolved": "%s"}\n')


@dataclass(frozen=True, kw_only=True)
class Source(Action):
    """Fetch a source tree from git, a URL or pip's index."""

    kind = "source"
    downloads = True
    into: values.AbsolutePath = key("The folder that receives the tree.")
    git: values.Operand | None = key("A git repository.", None)
    commit: values.Commit | None = key("The commit to check out.", None)
    ref: values.Operand | None = key("A branch or tag to track; `imgkit lock` pins it.", None)
    submodules: bool = key("Check out the submodules too, recursively.", False)
    url: str | None = key("An archive or a single file.", None)
    pypi: Annotated[str, Pattern(r"[\w.-]+==[\w.!+-]+", "NAME==VERSION")] | None = key(
        "NAME==VERSION on pip's index; sha256 picks the sdist or wheel.", None
    )
    sha256: values.Sha256 | None = key("The download's hash.", None)

    def __post_init__(self) -> None:
        if one_of("a source", git=self.git, url=self.url, pypi=self.pypi) == "git":
            if not (self.commit or self.ref):
                raise InvalidError("a git source needs 'commit', or a 'ref' to track")
            if self.sha256:
                raise InvalidError("a git source is pinned by 'commit', not 'sha256'", at="sha256")
        elif not self.sha256:
            raise InvalidError("a download needs 'sha256'", advice="Take it from the publisher or sha256sum.")
        elif self.commit or self.ref or self.submodules:
            raise InvalidError("'commit', 'ref' and 'submodules' go with 'git'")

    @property
    def title(self) -> str:
        return f"source {self.git or self.url or self.pypi}"

    @property
    def tools(self) -> tuple[str, ...]:
        return () if self.git else ("fetch",)

    @property
    def asserts(self) -> tuple[Entry, ...]:
        """The tree is there to be built, changed and removed. The manifest only tells what was fetched."""
        return ()

    @property
    def recorded(self) -> bool:
        return True

    @property
    def tracked(self) -> tuple[tuple[str, str], ...]:
        return ((self.git, self.ref),) if self.git and self.ref and not self.commit else ()

    @property
    def trees(self) -> tuple[str, ...]:
        return (self.into,)

    def render(self, out: Output) -> None:
        if not self.git:
            out.run(out.tool("fetch", into=self.into, url=self.url, pypi=self.pypi, sha256=self.sha256))
            return
        if commit := self.commit or out.commit(self.git, self.ref):
            # Not every server lets a commit be asked for by name.
            fetch = [f"{{ git fetch -q --depth 1 origin {commit} || git fetch -q --tags origin; }}"]
            fetch += [f"git checkout -q --detach {commit}"]
        else:
            fetch = [f": {out.nonce}"] if out.nonce else []
            fetch += [f"git fetch -q --depth 1 origin {word(self.ref)} && git checkout -q --detach FETCH_HEAD"]
        out.run(
            _NEEDS_GIT,
            f"git init -q {word(self.into)} && cd {word(self.into)} && git remote add origin {word(self.git)}",
            *fetch,
            _SUBMODULES if self.submodules else "",
            f"mkdir -p {HOME}",
            f'printf {_ENTRY}\n  {word(json.dumps(tracking(self.git, self.ref)))} "$(git rev-parse HEAD)" >> {RECORDS}',
        )


def tracking(url: str, ref: str | None) -> str:
    """The name that locks, labels and reports know a git source by."""
    return f"{url}#{ref}" if ref else url
