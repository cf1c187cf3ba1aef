"""An image's identity: the digests of its config, its manifest and its index."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Identity:
    """One architecture's image. A digest is None where it is not known.

    Only the config's digest is the same in every engine and registry. Docker's older store and Podman call it the
    ID. The containerd store calls the ID the index's digest, or the manifest's where there is no index.
    """

    config: str | None = None
    manifest: str | None = None
    index: str | None = None

    @property
    def digests(self) -> tuple[str, ...]:
        """The most lasting first."""
        return tuple(digest for digest in (self.config, self.manifest, self.index) if digest)

    @property
    def key(self) -> str:
        return self.digests[0]

    def is_same(self, other: "Identity") -> bool:
        # The images of one index share its digest, so their own digests decide where they are known.
        if self.config and other.config:
            return self.config == other.config
        return not set(self.digests).isdisjoint(other.digests)
