"""What a caller may ask of a verification."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from imgkit.config.mounts import Mount
    from imgkit.recipe.pins import StepPins


@dataclass(frozen=True)
class VerifyOptions:
    """`device` attaches the platform's hardware. Checks have no network unless `network` names one.

    `secrets` are blanked wherever a check prints them. With `strict`, every fault that a rule finds counts.
    `packages` are the pins that the image must have been built with. The trial and every check get `mounts`.
    """

    device: bool = False
    network: str = "none"
    secrets: tuple[str, ...] = field(default=(), repr=False)
    strict: bool = False
    packages: tuple["StepPins", ...] = ()
    mounts: tuple["Mount", ...] = ()
