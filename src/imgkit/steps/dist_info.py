"""The `dist_info` step."""

from dataclasses import dataclass

from imgkit.config import values
from imgkit.config.decoding import key
from imgkit.guest.support import canonical
from imgkit.steps.action import Action, Entry, Output, Packages, fingerprint


@dataclass(frozen=True, kw_only=True)
class DistInfo(Action):
    """Make a source tree an installed package, as pip would have."""

    kind = "dist_info"
    files_are = "written"
    name: values.Distribution = key("The package's name.")
    version: values.Version = key("Its PEP 440 version.")
    path: values.AbsolutePath = key("The folder to put on Python's path.")
    version_file: values.InnerPath | None = key("A module under path to write the version into.", None)
    entry_points: dict[str, dict[str, str]] = key("Group, name and target, beside pyproject.toml's.", {})

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.version, self.path, self.version_file, self.entry_points)

    @property
    def title(self) -> str:
        return f"dist_info {self.name} {self.version}"

    @property
    def tools(self) -> tuple[str, ...]:
        return ("dist_info",)

    @property
    def asserts(self) -> tuple[Entry, ...]:
        return (Entry(self.kind, self.name, self.fingerprint),)

    @property
    def named_packages(self) -> Packages:
        return Packages(installs=frozenset([canonical(self.name)]))

    def render(self, out: Output) -> None:
        points = [(group, *point) for group, members in self.entry_points.items() for point in members.items()]
        command = out.tool(
            "dist_info",
            name=self.name,
            version=self.version,
            fingerprint=self.fingerprint,
            path=self.path,
            version_file=self.version_file,
            entry_points=[each for point in points for each in point] or None,
        )
        out.run(command)
