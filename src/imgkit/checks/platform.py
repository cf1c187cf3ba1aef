from dataclasses import dataclass

from imgkit.checks.check import Scope, Test
from imgkit.config.decoding import InvalidError, key
from imgkit.config.embedded import RecipeFile
from imgkit.facts import vendor
from imgkit.facts.comparison import Comparison, compare_version
from imgkit.facts.request import Answer, Question, read, run
from imgkit.guest.probe.read.platform import Loaded, PlatformFacts, gather
from imgkit.guest.probe.run import platform as loading
from imgkit.util.errors import suggest
from imgkit.vendors import Platform


@dataclass(frozen=True, kw_only=True)
class PlatformTest(Test[PlatformFacts]):
    """Whom torch was built for, whether its companions suit it, and what vLLM resolves to."""

    kind = "platform"
    shorthand = "torch"
    torch: str | None = key("The platform that torch must be built for; by default the recipe's.", None)
    built_with: str | None = key("A range for the toolkit version that torch was built with.", None)
    toolkit: str | None = key("A range for the version of the installed toolkit.", None)
    archs: tuple[str, ...] = key("GPU architectures that must be compiled into torch.", ())
    vllm: str | None = key("The class that vLLM must choose, such as RocmPlatform.", None)
    devices: int | None = key("The least number of devices that torch must see.", None)
    stub: RecipeFile | None = key("Python that pretends a device before vLLM chooses; for this check only.", None)
    load: bool = key("Import torch. Turn off where that needs a device.", True)

    def __post_init__(self) -> None:
        if not self.load and (self.archs or self.vllm or self.devices):
            raise InvalidError("'archs', 'vllm' and 'devices' have to load torch", at="load")

    @property
    def relies_on(self) -> tuple[str, ...]:
        return ("torch", "vllm") if self.vllm else ("torch",)

    @property
    def title(self) -> str:
        return " ".join(filter(None, ["platform", self.torch, self.vllm, "(stubbed)" if self.stub else ""]))

    def validate(self, scope: Scope) -> None:
        if self.torch not in (None, scope.platform.name) and self.torch not in scope.known:
            raise InvalidError(f"no platform is named '{self.torch}'", advice=suggest(self.torch or "", scope.known))
        wanted = self._wanted(scope)
        if self.toolkit and not wanted.toolkit:
            raise InvalidError(f"the platform {wanted.name} has no toolkit")
        for specifier, order in ((self.built_with, "pep440"), (self.toolkit, wanted.version_order)):
            vendor.validate_range(specifier, order)

    def _wanted(self, scope: Scope) -> Platform:
        return scope.platform if self.torch in (None, scope.platform.name) else scope.known[self.torch or ""]

    def question(self, scope: Scope) -> Question[PlatformFacts]:
        wanted = self._wanted(scope)
        toolkit = wanted.toolkit.version if wanted.toolkit else ()
        if not self.load:
            return read(gather, toolkit)
        stub = self.stub.text() if self.stub else None
        return run(loading.gather, toolkit, wanted.torch, self.devices is not None, stub, bool(self.vllm))

    def judge(self, answer: Answer[PlatformFacts], scope: Scope) -> list[Comparison]:
        facts, wanted, known = answer.facts, self._wanted(scope), scope.known
        torch = vendor.identify(facts.torch, facts.packages, known)
        if not torch:
            return [Comparison("torch", f"built for {wanted.name}", "not installed", False)]
        comparisons = [Comparison("torch", f"built for {wanted.name}", str(torch), torch.platform == wanted.name)]
        if self.built_with:
            comparisons.append(compare_version("torch's toolkit", torch.toolkit or "none", self.built_with))
        toolkit = facts.toolkit.version if facts.toolkit else None
        if self.toolkit and wanted.toolkit:
            name = wanted.toolkit.name
            missing = Comparison(name, self.toolkit, "no version file found", False)
            comparisons.append(
                compare_version(name, toolkit, self.toolkit, wanted.version_order) if toolkit else missing
            )
        comparisons += vendor.compare_companion(wanted, torch, facts.packages, toolkit)
        if foreign := vendor.foreign_wheels(wanted, facts.packages, known):
            comparisons.append(Comparison("other vendors' wheels", "none", ", ".join(foreign), False))
        return comparisons + (self._judge_loaded(facts.loaded) if facts.loaded else [])

    def _judge_loaded(self, facts: Loaded) -> list[Comparison]:
        if facts.failure:
            return [Comparison(facts.failure.of, "succeeds", facts.failure.error, False)]
        comparisons = []
        if self.archs:
            compiled = [arch.partition(":")[0] for arch in facts.archs]
            ok = set(self.archs) <= set(compiled)
            comparisons.append(Comparison("architectures", " ".join(self.archs), " ".join(compiled) or "none", ok))
        if self.devices is not None:
            ok = facts.devices >= self.devices
            comparisons.append(Comparison("devices", f"at least {self.devices}", str(facts.devices), ok))
        if self.vllm:
            observed = f"{facts.vllm}, device type '{facts.device_type}'"
            comparisons.append(Comparison("vLLM", self.vllm, observed, facts.vllm == self.vllm))
        return comparisons
