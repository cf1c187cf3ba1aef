"""The keys of a recipe file, before variants and `extends` are resolved."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from imgkit.config import values
from imgkit.config.build_context import LocalPath
from imgkit.config.decoding import Context, InvalidError, Pattern, Text, decode, decode_value, key, one_of
from imgkit.config.embedded import RecipeFile, RecipeTree
from imgkit.config.mounts import Mount, ProjectPath
from imgkit.config.yaml_nodes import Node
from imgkit.registry.reference import ImageName
from imgkit.steps.file import SCRIPT_ADVICE, File
from imgkit.util import credentials
from imgkit.util.errors import Place, UsageError, suggest

if TYPE_CHECKING:
    from imgkit.fit.host import Host
    from imgkit.kubernetes.model import Pod
    from imgkit.vendors import Platforms

FORMAT = 1
ENTRYPOINT_PATH = "/usr/local/bin/imgkit-entrypoint"
Port = Annotated[str, Pattern(r"\d{1,5}(?:-\d{1,5})?(?:/(?:tcp|udp))?", "a port such as 8000 or 53/udp")]
Volume = Annotated[values.AbsolutePath, Pattern(r"/[^\\$\"':]+", "a folder other than /, free of \\ $ : and quotes")]
Duration = Annotated[str, Pattern(r"(?:\d{1,6}(?:ms|s|m|h))+", "a time with its unit, such as 30s or 1m30s")]


def _signal(text: str) -> None:
    from imgkit.facts.service import SIGNALS

    real_time = [*(f"RTMIN+{number}" for number in range(1, 16)), *(f"RTMAX-{number}" for number in range(1, 15))]
    names = [f"SIG{name}" for name in (*SIGNALS, "RTMIN", "RTMAX", *real_time)]
    if "SIG" + text.upper().removeprefix("SIG") not in names and text not in map(str, range(1, 65)):
        raise InvalidError(f"'{text}' is not a signal", advice=suggest(text, names))


Signal = Annotated[str, _signal]


@dataclass(frozen=True)
class Entrypoint:
    """A file of the recipe, or an exec-form list."""

    argv: tuple[str, ...]
    file: RecipeFile | None = None

    schema: ClassVar[dict[str, Any]] = {"type": ["string", "array"]}

    @classmethod
    def from_node(cls, node: Node, context: Context, what: str) -> "Entrypoint":
        if isinstance(node.value, list):
            return cls(decode_value(tuple[Text, ...], node, context, what))
        return cls((ENTRYPOINT_PATH,), RecipeFile.from_node(node, context, what))


@dataclass(frozen=True)
class Command:
    """An exec-form list. Plain text is refused, since it would be taken as one word."""

    argv: tuple[str, ...]

    schema: ClassVar[dict[str, Any]] = {"type": "array"}

    @classmethod
    def from_node(cls, node: Node, context: Context, what: str) -> "Command":
        if not isinstance(node.value, list):
            raise node.mismatch(what, "a list", "Write one argument an item, like [serve, --port, 8000].")
        return cls(decode_value(tuple[Text, ...], node, context, what))


@dataclass(frozen=True)
class HealthCommand:
    """A shell command, or an exec-form list. `none` gives no words."""

    argv: tuple[str, ...]

    schema: ClassVar[dict[str, Any]] = {"type": ["string", "array", "boolean"]}

    @classmethod
    def from_node(cls, node: Node, context: Context, what: str) -> "HealthCommand":
        words = decode_value(tuple[Text, ...], node, context, what)
        if not "".join(words).strip():
            raise UsageError("the healthcheck has no command", place=node.place, advice="`none` turns the base's off.")
        if isinstance(node.value, list):
            return cls(words)
        return cls(() if words[0].lower() == "none" else ("/bin/sh", "-c", words[0]))


@dataclass(frozen=True, kw_only=True)
class Healthcheck:
    """How the engine tells that a running container is healthy."""

    shorthand = "run"
    run: HealthCommand = key("A shell command or a list, which exits 0 when healthy. `none` turns the base's off.")
    interval: Duration | None = key("The time between two runs.", None)
    timeout: Duration | None = key("The time that one run may take.", None)
    start_period: Duration | None = key("The time after the start in which failures do not count.", None)
    retries: int | None = key("How many failures in a row make the container unhealthy.", None)

    def __post_init__(self) -> None:
        if self.flags and not self.run.argv:
            raise InvalidError("a healthcheck of 'none' takes no other key", at="run")

    @property
    def flags(self) -> list[str]:
        given = {"interval": self.interval, "timeout": self.timeout, "start-period": self.start_period}
        return [f"--{name}={value}" for name, value in (given | {"retries": self.retries}).items() if value]


@dataclass(frozen=True, kw_only=True)
class Secret:
    """Where the host keeps a secret. A step finds it in /run/secrets/NAME."""

    env: values.EnvName | None = key("The host's variable that holds it.", None)
    file: str | None = key("The host's file that holds it.", None)
    variable: values.EnvName | None = key("A variable that holds it inside the step.", None, name="as")
    optional: bool = key("Build without it where the host lacks it.", False)

    def __post_init__(self) -> None:
        one_of("a secret", env=self.env, file=self.file)


@dataclass(frozen=True, kw_only=True)
class Accepted:
    """A known fault, which becomes a warning."""

    rule: str = key("The rule that finds it.")
    subject: str = key("The finding's subject; * matches.")
    why: Text = key("Why it does no harm. Reports show this.")

    def __post_init__(self) -> None:
        from imgkit.rules.builtin import RULES

        if self.rule != credentials.RULE and self.rule not in RULES:
            advice = suggest(self.rule, [*RULES, credentials.RULE])
            raise InvalidError(f"no rule is named '{self.rule}'", at="rule", advice=advice)
        for name, value in (("subject", self.subject), ("why", self.why)):
            if not value.strip():
                raise InvalidError(f"'{name}' is empty", at=name)

    @property
    def reason(self) -> str:
        """`why`, on one line."""
        return " ".join(self.why.split())


@dataclass(frozen=True, kw_only=True)
class RunsOn:
    """A host that the image must fit."""

    place: Place
    gpu: str | None = key("A product such as H100, or a target such as sm_90 or gfx942.", None)
    driver: str | None = key("The version of NVIDIA's driver, or its branch.", None)
    uid: int | None = key("The user that the cluster runs it as.", None)
    arch: values.Arch | None = key("Check the image of this CPU architecture only.", None)
    pod: ProjectPath | None = key("A Kubernetes workload to start it under, from the recipe's folder.", None)
    container: str | None = key("Which of the pod's containers; by default the one with this image.", None)
    model: ProjectPath | None = key("The folder of a model that it must load. It needs no weights.", None)
    read_only: bool = key("Start it with a read-only root.", False)
    tmpfs: tuple[values.AbsolutePath, ...] = key("Empty folders that it may write.", ())
    shm: str | None = key("Its shared memory, such as 64MiB. Needing more is a failure.", None)

    def __post_init__(self) -> None:
        if (self.gpu, self.driver, self.uid, self.pod, self.model) == (None,) * 5 and not (
            self.read_only or self.tmpfs or self.shm
        ):
            raise InvalidError("a host needs 'gpu', 'driver', 'uid', 'pod', 'model', 'read_only' or 'shm'")
        if self.container and not self.pod:
            raise InvalidError("'container' chooses among those of 'pod', which is not given", at="container")
        try:
            _ = self.shared_memory
        except UsageError as error:
            raise InvalidError(error.cause, at="shm") from None

    @property
    def shared_memory(self) -> int | None:
        return values.memory_bytes("'shm'", self.shm)

    @property
    def limits(self) -> list[str]:
        """Its own, in words."""
        return [
            *["a read-only root"] * self.read_only,
            *(f"tmpfs {path}" for path in self.tmpfs),
            *[f"shm {self.shm}"] * bool(self.shm),
        ]

    def workload(self, image: str, given: Mapping[str, str]) -> "Pod | None":
        if not self.pod:
            return None
        from imgkit.kubernetes import objects, pod

        return pod.of(objects.read(self.pod.path, self.pod.place), image, self.container, given)

    @classmethod
    def from_node(cls, node: Node, context: Context, what: str) -> "RunsOn":
        return decode(cls, node, context, what, place=node.place)

    def host(self, known: "Platforms") -> "Host":
        from imgkit.fit.host import describe

        return describe(known, self.gpu, self.driver, self.uid, None)


@dataclass(frozen=True, kw_only=True)
class TrialSettings:
    """What the image's command gets when a verification starts it."""

    args: tuple[Text, ...] = key("Arguments in place of the image's own command, as after `docker run IMAGE`.", ())
    env: dict[values.EnvName, Text] = key("Variables for the trial alone.", {})
    mounts: tuple[Mount, ...] = key("Files and folders to mount read-only, such as a model.", ())
    timeout: float = key("Seconds after which a command that is still busy is left.", 120)
    skip: Text | None = key("Why the command must not be started. Reports show this.", None)
    dry_run: bool = key("Whether the application's handlers, or a job past its arguments, are run with no input.", True)

    def __post_init__(self) -> None:
        if not self.timeout:
            raise InvalidError("'timeout' must be more than 0", at="timeout")
        if self.skip is not None and self.skip.strip().lower() in ("", "true", "false", "yes", "no"):
            advice = "Write it like `skip: It migrates a database.`"
            raise InvalidError("'skip' takes the reason for which the command must not run", at="skip", advice=advice)


@dataclass(frozen=True, kw_only=True)
class LayerSettings:
    """How the image's files are divided into layers."""

    shorthand = "by"
    by: Literal["steps", "packages"] = key("With `packages`, the built image is repacked.", "packages")
    base: bool = key("Repack the base's layers too.", False)
    prune: tuple[Literal["gpu-code", "caches"], ...] = key("Whole files to leave out.", ())

    def __post_init__(self) -> None:
        if self.by == "steps" and (self.base or self.prune):
            raise InvalidError("'base' and 'prune' need `by: packages`", at="by")


@dataclass(frozen=True, kw_only=True)
class DockerfileSettings:
    """An existing Dockerfile, and what `docker build` is given for it."""

    shorthand = "path"
    path: LocalPath = key("The Dockerfile, from the recipe's folder.")
    context: LocalPath | None = key("Its build context; by default the Dockerfile's folder.", None)
    target: str | None = key("The stage to build; by default the last.", None)
    args: dict[values.EnvName, str] = key("Values for its ARGs.", {})

    def context_in(self, root: Path) -> Path:
        return (root / self.context.path if self.context else (root / self.path.path).parent).resolve()


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keys that a variant, or a recipe that extends another, can override."""

    description: Text = key("What the image is for.", "")
    vars: dict[str, Text] = key("Values for ${{ name }}; --set overrides them.", {})
    base: ImageName = key("The image to start from.", "")
    dockerfile: DockerfileSettings | None = key("An existing Dockerfile to build, in place of `base`.", None)
    from_stage: values.Slug | None = key("Continue from this stage instead of the bare base.", None)
    platform: values.Slug = key("cuda, rocm, ascend, iluvatar, cpu, or one of your own.", "cpu")
    python: str = key("The image's interpreter.", "python3")
    env: dict[values.EnvName, values.EnvValue] = key("$NAME expands, and $$ is a dollar sign.", {})
    labels: dict[values.LabelName, str] = key("Labels; always literal.", {})
    args: dict[values.EnvName, str] = key("Build arguments and their defaults.", {})
    secrets: dict[values.Slug, Secret] = key("Secrets that steps can ask for.", {})
    hold: tuple[values.Distribution, ...] = key("Packages that no step may change once installed.", ())
    accept: tuple[Accepted, ...] = key("Faults that rules find, and that are known to do no harm.", ())
    runs_on: tuple[RunsOn, ...] = key("The hosts that the image must fit. Each is a check, with no hardware.", ())
    trial: TrialSettings = key(TrialSettings.__doc__ or "", TrialSettings())
    layers: LayerSettings = key(LayerSettings.__doc__ or "", LayerSettings(by="steps"))
    user: values.User | None = key("The user that the image runs as. Steps run as root, or as their own.", None)
    workdir: values.AbsolutePath | None = key("The image's working folder.", None)
    entrypoint: Entrypoint | None = key("A file of the recipe, or an exec-form list.", None)
    cmd: Command | None = key("Default arguments, as a list.", None)
    expose: tuple[Port, ...] = key("Ports that the image listens on.", ())
    volumes: tuple[Volume, ...] = key("Folders that the engine gives a volume.", ())
    healthcheck: Healthcheck | None = key(Healthcheck.__doc__ or "", None)
    stop_signal: Signal | None = key("The signal that asks the container to stop; by default SIGTERM.", None)
    context: str | None = key("The Docker context that builds it.", None)
    verify_context: str | None = key("The Docker context that has the hardware to verify it.", None)
    stands_in_for: Text = key("Marks a rehearsal, and says what it replaces.", "")

    def __post_init__(self) -> None:
        if "gpu-code" in self.layers.prune and not any(each.gpu for each in self.runs_on):
            raise InvalidError(
                "`prune: [gpu-code]` keeps what the GPUs of `runs_on` use, and that has none", at="layers"
            )
        file = self.entrypoint.file if self.entrypoint else None
        if file and (fault := file.start_fault()):
            raise InvalidError(fault, at="entrypoint", advice=SCRIPT_ADVICE)
        if file and not file.data.startswith((b"#!", b"\x7fELF")):
            raise InvalidError(f"{file.name} has no #! line, so it cannot start", at="entrypoint")

    @property
    def start(self) -> str | None:
        """The image that a stage starts from unless it names one. On a Dockerfile, that is its target."""
        return None if self.dockerfile else self.base

    @property
    def entrypoint_step(self) -> File | None:
        """An entrypoint that is a file of the recipe gets into the image, and its manifest, as any other does."""
        file = self.entrypoint.file if self.entrypoint else None
        return File(source=RecipeTree(file.name, False, (file,)), to=ENTRYPOINT_PATH, mode="0755") if file else None


@dataclass(frozen=True, kw_only=True)
class StageSettings:
    base: ImageName | None = key("The image to start from; by default the recipe's base.", None)
    from_stage: values.Slug | None = key("Continue from this earlier stage.", None)
    env: dict[values.EnvName, values.EnvValue] = key("Variables of this stage.", {})

    def __post_init__(self) -> None:
        if self.base and self.from_stage:
            raise InvalidError("a stage has 'base' or 'from_stage', not both", at="from_stage")


@dataclass(frozen=True, kw_only=True)
class Drop:
    """What to leave out of the recipe that this one extends."""

    patches: tuple[str, ...] = key("Patches, by name.", ())
    steps: tuple[str, ...] = key("Other steps, by name.", ())
    checks: tuple[str, ...] = key("Checks, by name.", ())
    hold: tuple[str, ...] = key("Held packages.", ())


# The keys beside those of Settings, which the loader reads itself.
STRUCTURE = {
    "format": "The version of the recipe format.",
    "name": "The recipe's name; by default its folder's.",
    "extends": "A recipe to add to: a name, NAME:VARIANT or a path.",
    "drop": Drop.__doc__ or "",
    "stages": "Earlier stages, by name.",
    "steps": "What to do, in order.",
    "checks": "What must be true of the finished image.",
    "variants": "Other forms of the image, by name.",
    "matrix": "Vars, each with its values. Every combination is a variant, but for those under `exclude`.",
    "tag": "Names each cell of the matrix in image tags; by default its values, joined by -.",
}
SELECTORS = {"only": "Use it in these variants only; * matches.", "except": "Leave it out of these variants."}
