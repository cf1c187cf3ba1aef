"""Renders a recipe: the frame comes from templates/Dockerfile.j2, and each step from its kind."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from imgkit.config.build_context import LocalPath
from imgkit.dockerfile import constraints, input_hash, run_options, templates, tools
from imgkit.dockerfile.constraints import PINS_TOOL, HeldPackages, PinnedPackages
from imgkit.dockerfile.options import RenderOptions
from imgkit.engine.dockerfile import LAYERED, Dockerfile, Instruction, Origin
from imgkit.guest import manifest
from imgkit.guest.support import HOME, RECORDS
from imgkit.guest.tools.hold import CHANGES, STATE
from imgkit.guest.tools.pins import FILE as CONSTRAINTS
from imgkit.recipe.model import Point, Recipe, Stage
from imgkit.recipe.pins import Pins
from imgkit.registry import labels
from imgkit.steps import Step, shell
from imgkit.steps.quoting import comment, exec_form, literal, word, words
from imgkit.util.arch import MACHINES
from imgkit.util.errors import Place, UsageError

if TYPE_CHECKING:
    from imgkit.recipe.dockerfile.stages import OwnDockerfile

# No recipe can hold a NUL, so it can mark where each part of the text comes from.
_MARK = "\0"
# It starts a line of a user's Dockerfile that only looks like an instruction, such as one in a heredoc.
_INERT = "\0 "
_KEYWORD = re.compile(r"([A-Z]+) |\0(\d+)$")
_HELD, _EXTRACTED = "imgkit-held", "imgkit-extracted"
_PLAIN_FILES = f"images/{tools.PLAIN_FOLDER}/ has the code as plain files, with the same SHA-256."
_CHANGES = f"{HOME}/{CHANGES}"


def render(
    recipe: Recipe, pins: Pins | None = None, flavour: RenderOptions | None = None, content: str = ""
) -> Dockerfile:
    """`content` is the digest of the context that it will be built with. A file that is kept cannot know that."""
    if recipe.only_checks:
        raise UsageError(
            f"{recipe.target} has only checks, so there is nothing to build",
            place=Place(str(recipe.path)),
            advice=f"Run `imgkit verify {recipe.target} --image IMAGE`, or give it a `base` or a `dockerfile`.",
        )
    rendering = _Rendering(recipe, pins or Pins(), flavour or RenderOptions(), content)
    text = rendering.fill("Dockerfile.j2")
    plain = re.sub(r"\n\0\d+(?=\n)", "", text).replace(_INERT, "")
    triggers = {name: sum(map(LAYERED.count, each)) for name, each in recipe.own.triggers.items()} if recipe.own else {}
    return Dockerfile(plain, tuple(rendering.instructions(text)), rendering.input, triggers, rendering.carried)


@dataclass
class _Given:
    """What a stage has so far: its tools, the names that its last watch was told of, and whether a user's step ran."""

    tools: set[str] = field(default_factory=set)
    judged: list[str] | None = None
    user_ran: bool = False


class _Rendering:
    """The frame sees this as `out`."""

    def __init__(self, recipe: Recipe, pins: Pins, flavour: RenderOptions, content: str) -> None:
        self.recipe, self.pins, self.flavour = recipe, pins, flavour
        self.python = word(recipe.settings.python)
        self.input = input_hash.input_hash(recipe, content)
        self.labels = input_hash.own_labels(recipe, flavour.labels) | {labels.INPUT: self.input}
        self.holding = HeldPackages(recipe)
        pinnings = (PinnedPackages(step, key, pins) for key, step in recipe.installers().items())
        self.pinnings = {id(each.step): each for each in pinnings if each.has_pins}
        self._origins: list[tuple[str, Origin]] = []
        self._points = {
            id(step): Point(stage.name, count) for stage in recipe.stages for count, step in enumerate(stage.steps)
        }
        self._given: dict[str, _Given] = {}
        self._stage = recipe.stages[0]

    def fill(self, template: str, **values: object) -> str:
        recipe = self.recipe
        return templates.fill(
            template, out=self, recipe=recipe, settings=recipe.settings, flavour=self.flavour, **values
        )

    @property
    def carried(self) -> frozenset[str]:
        return frozenset(tool for given in self._given.values() for tool in given.tools)

    def instructions(self, text: str) -> Iterable[Instruction]:
        (stage, origin), marks = self._origins[0], 0
        for number, found in enumerate(map(_KEYWORD.match, text.split("\n")), 1):
            if found and found[2]:
                (stage, origin), marks = self._origins[int(found[2])], marks + 1
            elif found:
                yield Instruction(found[1], stage, origin, number - marks)

    def begin(
        self, title: str, place: Place | None = None, point: Point | None = None, stage: str | None = None
    ) -> str:
        """The instructions below belong to `title`."""
        origin = Origin(len(self._origins), title, place or Place(str(self.recipe.path)), point)
        self._origins.append((self._stage.name if stage is None else stage, origin))
        return f"{_MARK}{origin.number}"

    def own_stages(self, own: "OwnDockerfile") -> str:
        """The user's Dockerfile. Beside it, `hold` notes the packages of its base, and so leaves it as it is."""
        from imgkit.dockerfile.user_dockerfile import pieces

        lines: list[str] = []
        for piece in pieces(own, self.pins):
            if piece.point and piece.point == self.flavour.until:
                self.enter(Stage(piece.stage, own.root, None, (), piece.place))
                # A container has no build arguments.
                kept = [f'ENV {name}="${{{name}}}"' for name in own.arguments_at(*piece.point)]
                return "\n".join([*lines, self.begin("keep the build arguments"), *kept])
            lines += [_INERT + line for line in piece.above]
            lines += [self.begin(piece.title, piece.place, piece.point, piece.stage), piece.lines[0]]
            lines += [_INERT + line for line in piece.lines[1:]]
        if self.holding.everything and own.root != "scratch":
            self.enter(Stage(_HELD, own.root, None, (), Place(str(self.recipe.path))))
            lines += ["", self.begin("note the base's packages"), f"FROM {self.pins.base(own.root)} AS {_HELD}"]
            lines += ["USER 0:0", *self._start_watching()]
        return "\n".join(lines).rstrip("\n")

    def start_of(self, stage: Stage) -> str:
        own = self.recipe.own
        return stage.parent or (own.target if own and not stage.base else self.pins.base(stage.base or ""))

    def enter(self, stage: Stage) -> str:
        parent = self._given[stage.parent] if stage.parent else _Given()
        self._stage, self._given[stage.name] = stage, replace(parent, tools=set(parent.tools))
        return self.begin(f"from {stage.base or self.start_of(stage)}", stage.place)

    def extracting(self, path: str) -> str:
        source, stage = self._stage.name, Stage(_EXTRACTED, "scratch", None, (), self._stage.place)
        copy = f"COPY --from={source} {exec_form([path, path])}"
        return "\n".join([self.enter(stage), f"FROM scratch AS {stage.name}", copy])

    def step(self, step: Step) -> str:
        action, settings = step.action, self.recipe.settings
        lines = [self.begin(step.title, step.place, self._points[id(step)])]
        # Variables at the top of a stage are part of how its base is found.
        if action.runs or action.stages or action.images or action.local_paths:
            lines += self._start_watching()
        self.holding.reach(action.named_packages.installs)
        more = [PINS_TOOL] * (id(step) in self.pinnings and self.pinnings[id(step)].needs_tool)
        more += [constraints.HELD_TOOL] * bool(self.holding.constraining(step))
        lines += self._unpack([*action.tools, *more])
        lines += [comment(step.title + (f" ({step.arch} only)" if step.arch else "")), comment(step.reason)]
        if step.secrets and not self.flavour.mounts:
            lines.append(f"# `imgkit build` mounts these secrets here: {', '.join(step.secrets)}.")
        if step.arch and self.is_recorded(step):
            lines.append(f"RUN mkdir -p {HOME} && touch {RECORDS}")
        lines += [
            f"ARG {name}={literal(value)}" for name, value in action.arguments.items() if name not in settings.args
        ]
        action.render(_StepOutput(self, step, lines))
        return "\n".join(filter(None, lines))

    def _start_watching(self) -> list[str]:
        have = self._given[self._stage.name].tools
        if not self.holding.everything or tools.HOLD in have:
            return []
        have.add(tools.HOLD)
        if _HELD in self._given and not list(self.recipe.lineage(self._stage))[-1].base:
            return [
                "# What the Dockerfile did to the packages of its base.",
                f"COPY --from={_HELD} {HOME}/hold.py {HOME}/{STATE}* {_CHANGES} {HOME}/",
                shell.instructions(self.watch("the Dockerfile", self.holding.names), ": hold") + "\n",
            ]
        # A base that imgkit built has notes of its own.
        afresh = f"mkdir -p {HOME} && rm -f {HOME}/{STATE} {_CHANGES}* && touch {_CHANGES}"
        script = "\n".join([afresh, tools.unpack([tools.HOLD]), self.watch("", [])])
        return [
            "# imgkit's tool for `hold`, which notes the packages here and what each step does to them.",
            f"# {_PLAIN_FILES}",
            shell.instructions(script, ": 'imgkit tools'") + "\n",
        ]

    def _unpack(self, needed: Iterable[str]) -> list[str]:
        have = self._given[self._stage.name].tools
        if not (new := tools.closure(needed) - have):
            return []
        have |= new
        return [
            f"# imgkit's own tools for the steps below. {_PLAIN_FILES}",
            shell.instructions(tools.unpack(new), ": 'imgkit tools'") + "\n",
        ]

    def watch(self, title: str, names: list[str], as_user: bool = False) -> str:
        """The command that looks at the packages after the step `title`, once the stage has the tool."""
        given = self._given[self._stage.name]
        if tools.HOLD not in given.tools:
            return ""
        given.judged = names
        given.user_ran |= as_user
        home = f'PYTHONUSERBASE="$(cat {run_options.USER_BASE})" ' if given.user_ran else ""
        command = f"cd {HOME} && {home}{self.python} -B hold.py {word(title)} {words(names)}".rstrip()
        return f"if command -v {self.python} > /dev/null; then {command}; fi"

    def is_recorded(self, step: Step) -> bool:
        return step.action.recorded or id(step) in self.pinnings

    def has_records(self, stage: str) -> bool:
        """A stage of a user's Dockerfile has none."""
        lineage = (each for own in self.recipe.stages if own.name == stage for each in self.recipe.lineage(own))
        steps = [step for each in lineage for step in each.steps]
        copied = (name for step in steps for name in step.action.stages)
        return any(map(self.is_recorded, steps)) or any(map(self.has_records, copied))

    def closing(self) -> str:
        """The entrypoint, the manifest, and a last word on held packages."""
        recipe, final = self.recipe, self.recipe.stages[-1]
        entrypoint, lineage = recipe.settings.entrypoint_step, list(recipe.lineage(final))
        runs = any(step.action.runs for stage in lineage for step in stage.steps)
        lines = self._start_watching() if recipe.own else []
        # An image that is only copied into may have no shell to write a manifest with.
        if not (runs or entrypoint or self.has_records(final.name) or tools.HOLD in self._given[final.name].tools):
            return ""
        for stage in recipe.stages:
            if stage not in lineage and self._given[stage.name].judged not in (None, self.holding.everything):
                lines.append(f"# What the steps of {stage.name} did to held packages that are installed below it.")
                lines.append(f"COPY --from={stage.name} {_CHANGES} {_CHANGES}-{stage.name}")
        script = [
            entrypoint.commands() if entrypoint else "",
            f"mkdir -p {HOME} && touch {RECORDS}",
            f"""{{ echo '{{"format": {manifest.FORMAT}, "entries": ['; sed '$!s/$/,/' {RECORDS}; echo ']}}'; }}""",
            f"  > {manifest.PATH}",
            self.watch("manifest", self.holding.everything),
        ]
        subject = "The entrypoint, and the" if entrypoint else "The"
        lines.append(f"# {subject} manifest that `imgkit verify` holds the image to.")
        return "\n".join([*lines, shell.instructions("\n".join(script), ": manifest"), ""])


class _StepOutput:
    """The `imgkit.steps.Output` of one step."""

    def __init__(self, rendering: _Rendering, step: Step, lines: list[str]) -> None:
        self._rendering, self._step, self._lines = rendering, step, lines
        self.python, self.mounts, self.nonce = rendering.python, rendering.flavour.mounts, rendering.flavour.nonce
        self.commit, self.pinned = rendering.pins.commit, rendering.pins.base
        self.traces = rendering.flavour.traces
        self._lent: list[run_options.BindMount] = []
        self._pinning = rendering.pinnings.get(id(step))
        self._held = rendering.holding.constraining(step)
        self.constraints = constraints.HELD_FILE if self._held else CONSTRAINTS if self._pinning else None

    def run(self, *commands: str, caches: Sequence[str] = ()) -> None:
        rendering, step = self._rendering, self._step
        title = step.action.title[:200].replace("\n", " ")
        opening = f": {word(title)}"
        if step.arch:
            opening += f' \\\n && {{ [ "$(uname -m)" = {MACHINES[step.arch]} ] || exit 0; }}'
        flags, setup = [], ""
        # Docker's umask takes back any mode that would open a cache to a user whose number is not known.
        mounted = caches if self.mounts and step.action.downloads and step.uid is not None else ()
        if self.mounts and (step.action.downloads or step.cache):
            flags = rendering.fill("mounts.j2", step=step, caches=mounted).split()
        if step.action.downloads and (step.secrets or rendering.flavour != RenderOptions()):
            setup = rendering.fill("downloads.j2", step=step, wanted=caches, caches=mounted)
        if self._lent and self.mounts:
            flags += [loan.mount for loan in self._lent]
        elif self._lent:
            self._lines += [loan.copy for loan in self._lent]
            commands += (run_options.REMOVE_COPIES,)
        self._lent = []
        setup += run_options.enter(step, self.mounts)
        commands += (run_options.leave(step, self.mounts),)
        if self._held:
            pins = self.tool(constraints.HELD_TOOL, names=self._held, locked=CONSTRAINTS if self._pinning else None)
            commands = (f"({pins}) > {constraints.HELD_FILE}", *commands, f"rm -f {constraints.HELD_FILE}")
        if self._pinning:
            after = self.tool(PINS_TOOL, **self._pinning.values) if self._pinning.needs_tool else f"rm {CONSTRAINTS}"
            commands = (self._pinning.before, *commands, after)
        watch = rendering.watch(title, rendering.holding.names, bool(step.other_user))
        if not step.other_user:
            self._lines.append(shell.instructions("\n".join([*commands, watch]), opening, flags, setup))
            return
        lends = bool(watch or rendering.is_recorded(step))
        self._lines += [
            shell.instructions(run_options.hand_over(step, lends), opening),
            f"USER {step.user}",
            shell.instructions(
                "\n".join([run_options.NOTE_USER_BASE if watch else "", *commands]), opening, flags, setup
            ),
            "USER 0:0",
            # The watch comes first, since it goes by the time at which its own notes last changed.
            shell.instructions(f"{watch}\n{run_options.TAKE_BACK}", opening) if lends else "",
        ]

    def lend(self, local: LocalPath) -> str:
        self._lent.append(run_options.bind_mount(local, len(self._lent) + 1, self._step.other_user))
        return self._lent[-1].word

    def instruction(self, text: str) -> None:
        self._lines.append(text)

    def watch(self) -> None:
        self.run()

    def tool(self, name: str, /, **values: str | Sequence[str] | None) -> str:
        return shell.call(f"cd {HOME} && {self.python} -B tools {name}", values)

    def has_records(self, stage: str) -> bool:
        return self._rendering.has_records(stage)
