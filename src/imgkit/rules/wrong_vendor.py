"""torch or a wheel is for other hardware than the image."""

from collections.abc import Iterator

from imgkit.facts import vendor
from imgkit.facts.overview import Overview
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some


def judge(image: Overview, _: None) -> Iterator[Finding]:
    stack = image.stack
    if not (platform := image.known.get(stack.platform)):
        return
    if stack.torch and stack.torch.platform not in (platform.name, "cpu"):
        evidence = f"is {stack.torch}, in an image for {platform.name}"
        yield RULE.fault("torch", evidence, f"Install the {platform.name} build, and `hold` it.")
    if foreign := vendor.foreign_wheels(platform, stack.packages, image.known):
        cure = "Uninstall them, and install what pulled them in with no_deps."
        yield RULE.fault(
            some(foreign),
            f"made for other hardware than {platform.name}",
            cure,
            packages=[each.split()[0] for each in foreign],
        )


RULE = Rule("wrong-vendor", judge)
