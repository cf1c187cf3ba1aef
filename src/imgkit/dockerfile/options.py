"""What a rendering depends on, beside the recipe. The defaults give the portable Dockerfile."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from imgkit.recipe.model import Point

CA_SECRET = "imgkit-site-ca"


@dataclass(frozen=True)
class RenderOptions:
    """`variables` and `secret_variables` (name to secret) are the site's, for the steps that download.

    `nonce` keeps the fetch of a ref whose commit is unknown out of the cache. With `until`, the Dockerfile ends there.
    With `extract`, the image holds only that path.
    """

    mounts: bool = False
    traces: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)
    secret_variables: Mapping[str, str] = field(default_factory=dict)
    apt_mirrors: Mapping[str, str] = field(default_factory=dict)
    ca_bundle: bool = False
    nonce: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    until: Point | None = None
    extract: str = ""
