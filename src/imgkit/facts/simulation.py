"""What happened on a simulated GPU, and whether a death there is the image's fault or the simulation's."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from imgkit.facts import error_causes
from imgkit.facts.error_causes import FAULT, Cause
from imgkit.facts.processes import Activity, Process
from imgkit.facts.trial import Simulation
from imgkit.simulator import SimulatedGpu
from imgkit.util.text import some

_COMPILERS = re.compile(r"(\S+-)?(gcc|g\+\+|cc|c\+\+|clang(\+\+)?|nvcc|hipcc|ptxas|ld\.lld|tileiras)(-[\w.]+)?")
_MOST_LISTED = 20
_IN_PASSING = ("memory", "host", "opened", "jit")
# Neither a call with no answer nor a wrong number leads to these.
_SURELY_BROKEN = re.compile(
    r"No module named|cannot import name|PackageNotFoundError|\b(Syntax|Indentation|Name)Error\b"
    r"|undefined symbol: (?!cu[A-Z]|nvml)|version `?\w+_[\d.]+'? not found|cannot open shared object"
    r"|Cannot load symbol cudnn|Permission denied|Read-only file system|unrecognized arguments|command not found"
    r"|TypeError: .*(unexpected keyword|required (positional|keyword)|positional arguments? but)"
    r"|AttributeError: (module |type object |'(?!NoneType))|Expected all tensors to be on the same device"
    r"|fatal error: |(ptxas|nvcc) fatal|[Nn]inja(: build stopped| build failed| is required)|cannot find -l(?!cuda\b)"
    r"|Failed to find C compiler|InvalidCxxCompiler|CppCompileError|PTXASError|Could not find nvcc|Cannot find ptxas"
    r"|CUDA_HOME environment variable is not set|nvrtc: error: failed to open|getpwuid\(\): uid not found"
    r"|No such file or directory: '(\S*/)?(ninja|nvcc|gcc|g\+\+|c\+\+|cc|ldconfig|ptxas|cuobjdump)'"
)
_OF_THE_HOST = re.compile(r"\bundefined symbol: (cu[A-Z]|nvml)|cannot find -l(cuda|nvidia-ml)\b|/dev/(nvidia|kfd|dri)")
_MORE_GPUS = re.compile(
    r"(?i)(number of|available|visible|enough|at least|only|found) .{0,25}\b(GPUs?|devices?)\b|\bGPUs? (are )?available"
    r"|world.size|(tensor|pipeline|data).parallel|local.rank|device ordinal|device_count"
    r"|invalid device id|Duplicate GPU"
)
_OTHER_GPU = re.compile(r"(?i)capabilit|\bsm_?\d{2,3}|\bgfx\d|Ampere|Hopper|Blackwell|architecture|shared memory")
_OF_ROCM = re.compile(r"(?i)hip|hsa|roc[mb]|miopen|rccl|amdsmi|aiter|gfx|GPU|cuda")
_NO_CODE = r"(?i)no kernel image|NO_?BINARY_?FOR_?GPU|invalid device function|unsupported.(toolchain|PTX)|\b(209|222)\b"
_MISUSE = r"(?i)initiali[sz]|invalid.(argument|value)|captur"
_NO_MEMORY = r"(?i)out.?of.?memory|No available memory|available KV cache memory|less than desired GPU memory"


class Event(NamedTuple):
    kind: str
    text: str


class Verdict(NamedTuple):
    """`cause` is None for a death that nothing explains. `note` is the sentence that says why."""

    cause: Cause | None
    note: str = ""


@dataclass(frozen=True)
class Events:
    """What the library recorded, in the order of its first time."""

    gpu: SimulatedGpu
    listed: Sequence[Event] = ()

    @classmethod
    def parse(cls, gpu: SimulatedGpu, text: str) -> "Events":
        return cls(gpu, [Event(*line.partition("\t")[::2]) for line in dict.fromkeys(text.splitlines())])

    def of(self, *kinds: str) -> list[str]:
        return [each.text for each in self.listed if each.kind in kinds]

    @property
    def is_shut_out(self) -> bool:
        """Whether the program may have gone on without the GPU, after a call with no answer, or wants another one."""
        has_launched = "launched kernels" in self.of("reached")
        return bool(self.of("other-gpu") or (self.of("unanswered") and not has_launched))

    @property
    def limit(self) -> str:
        """What was not truly answered."""
        for said in self.of("other-gpu"):
            return f"{said}, so it needs another GPU than the one that is simulated."
        if calls := self.of("unanswered"):
            return f"The simulated GPU had no answer to {some(calls[::-1], 3)}, so the rest needs the hardware."
        return "It read results back from the simulated GPU, which computes none, so the rest needs the hardware."

    def refusal(self, text: str = "") -> str:
        """What the GPU refused as a real one would. With an error's `text`, only what that error comes of."""
        last = next((each.kind for each in reversed(self.listed) if each.kind not in _IN_PASSING), "")
        name = self.gpu.name
        if said := self._on_any_gpu(text):
            return said
        if not text or re.search(_NO_CODE, text) or last in ("no-code", "new-ptx"):
            for said in self.of("no-code")[-1:]:
                under = "".join(f" with {each}=1" for each in self.of("jit")[-1:])
                return f"{said}, and none that runs on {name}{under}."
            for said in self.of("new-ptx")[-1:]:
                return f"{said}, as PTX that is too new for driver {self.gpu.driver}."
        if text and self.of("reached") and re.search(_NO_MEMORY, text) and re.search("(?i)cuda|hip|GPU|cache", text):
            return f"It needs more memory than one {name} has."
        if text and last == "no-shared":
            return f"A kernel needs {self.of('no-shared')[-1]} KiB of shared memory, which {name} does not have."
        return f"It asked {name} for {self.of('no-memory')[-1]}." if text and last == "no-memory" else ""

    def _on_any_gpu(self, text: str) -> str:
        for said in self.of("stub-driver"):
            return f"{said} is a stub, and loads in place of the host's driver."
        for said in self.of("old-driver"):
            return f"Driver {self.gpu.driver} has {said}, which is too old for the image's runtime."
        # A program may hide the GPU from some of its processes.
        is_hidden = self.of("hidden") and not self.of("opened")
        if is_hidden and (not text or re.search("(?i)cuda|hip|GPU|device", text)):
            return f"{self.of('hidden')[0]}, which hides every GPU."
        return f"It {self.of('misuse')[0]}." if self.of("misuse") and (not text or re.search(_MISUSE, text)) else ""

    def judge(self, text: str, cause: Cause | None, has_crashed: bool = False) -> Verdict:
        """Of a death with this error, which would have this `cause` if no GPU were simulated."""
        if _OF_THE_HOST.search(text) or error_causes.lacks_driver_library(text):
            return Verdict(Cause("device"), "That part of the driver is not simulated, so the rest needs the hardware.")
        if cause and cause.need and cause.need not in ("device", "memory"):
            return Verdict(cause)
        is_sure = bool(_SURELY_BROKEN.search(text))
        if (refusal := self.refusal(text)) and (self.gpu.is_named or self._on_any_gpu(text)):
            return Verdict(FAULT, "" if is_sure else refusal)
        if refusal or (not self.gpu.is_named and _OTHER_GPU.search(text) and not cause):
            return Verdict(Cause("device"), f"{refusal} Name the cluster's GPU in `runs_on`, or with `--gpu`.".strip())
        if is_sure and not (cause and cause.need):
            return Verdict(FAULT)
        if not cause and _MORE_GPUS.search(text):
            return Verdict(Cause("device"), "Only one GPU is simulated, so the rest needs the hardware.")
        if self.of("unanswered", "results") and not (cause and cause.need == "memory"):
            return Verdict(Cause("device"), self.limit)
        if not cause and self.gpu.api == "hip" and _OF_ROCM.search(text):
            return Verdict(Cause("device"), "ROCm has parts that are not simulated, so the rest needs the hardware.")
        if has_crashed and not cause and self.of("reached"):
            return Verdict(Cause("device"), "A crash may come of the simulated GPU, so the rest needs the hardware.")
        return Verdict(cause)

    def summary(self, activity: Activity) -> Simulation:
        compilers = [each for each in activity.processes.values() if _compiles(each)]
        outermost = [each for each in compilers if not any(map(_compiles, each.ancestors))]
        spans = [(each.began_at, each.ended_at or time.monotonic()) for each in outermost]
        return Simulation(
            gpu=self.gpu.name,
            driver=self.gpu.driver,
            reached=tuple(self.of("reached")),
            compiled=dict(Counter(each.runs.name for each in outermost)),
            compile_seconds=round(_covered(spans), 1),
            downloads=tuple(_downloads(self.of("host"), "\n".join(activity.lines()))[:_MOST_LISTED]),
            device_memory=max((int(each) for each in self.of("memory") if each.isdecimal()), default=0),
            unanswered=tuple(self.of("unanswered")[:_MOST_LISTED]),
        )


def since_compiling(activity: Activity) -> float:
    """The seconds since a compiler last ran. A server may answer, and then fail on the kernels of its warm-up."""
    now = time.monotonic()
    return now - max((each.ended_at or now for each in activity.processes.values() if _compiles(each)), default=0)


def _compiles(process: Process) -> bool:
    program = process.program
    is_question = program and {"--version", "-V", "-v", "-dumpversion", "-dumpfullversion"} & {*program.argv[-1:]}
    return bool(program and _COMPILERS.fullmatch(program.name) and not is_question)


def _covered(spans: Iterable[tuple[float, float]]) -> float:
    """The time in which any of them lasted."""
    total = until = 0.0
    for began, ended in sorted(spans):
        total, until = total + max(ended - max(began, until), 0), max(until, ended)
    return total


def _downloads(hosts: Sequence[str], log: str) -> list[str]:
    """The addresses that the log names on each host, or else the host."""
    found = (re.findall(rf"\w+://{re.escape(host)}/[^\s'\"?,)]*[\w/]", log) or [host] for host in hosts)
    return list(dict.fromkeys(address for addresses in found for address in addresses[:3]))
