"""The `conda` step."""

from dataclasses import dataclass

from imgkit.config import values
from imgkit.config.decoding import InvalidError, key
from imgkit.steps.action import Action, Entry, Output, few
from imgkit.steps.quoting import word, words

_SCRATCH = "/tmp/imgkit-conda"
_NO_PROGRAM = "The image has no micromamba, mamba or conda. Copy one in, as from the image mambaorg/micromamba."


@dataclass(frozen=True, kw_only=True)
class Conda(Action):
    """Create a conda environment, with the image's micromamba, mamba or conda."""

    kind = "conda"
    shorthand = "packages"
    downloads = True
    takes_constraints = True
    packages: tuple[values.Operand, ...] = key("Specs such as python=3.12 or numpy>=2.")
    prefix: values.AbsolutePath = key("The folder of the new environment. Put its bin on PATH yourself.", "/opt/env")
    channels: tuple[values.Operand, ...] = key(
        "Names or URLs, the preferred first. No others are used.", ("conda-forge",)
    )

    def __post_init__(self) -> None:
        for name in ("packages", "channels"):
            if not getattr(self, name):
                raise InvalidError(f"'conda' needs {name}", at=name)

    @property
    def title(self) -> str:
        return f"conda {few(self.packages)}"

    @property
    def asserts(self) -> tuple[Entry, ...]:
        return ()

    @property
    def conda_prefix(self) -> str:
        return self.prefix.rstrip("/")

    def render(self, out: Output) -> None:
        """Its pins are a list of files to install with no solver, or while it is locked again, versions to keep."""
        prefix = word(self.prefix)
        channels = " ".join(f"--channel {word(each)}" for each in self.channels)
        solved = f'"$conda" create --yes --prefix {prefix} --override-channels {channels}\n  {words(self.packages)}'
        if pins := out.constraints:
            explicit = f'"$conda" create --yes --prefix {prefix} --file {pins}'
            kept = f"cp {pins} {_SCRATCH}/kept.yaml && CONDARC={_SCRATCH}/kept.yaml {solved}"
            solved = f"if grep -qx @EXPLICIT {pins}; then {explicit};\n  else {kept}; fi"
        out.run(
            "conda=$(command -v micromamba || command -v mamba || command -v conda",
            '  || command -v "${CONDA_EXE:-/opt/conda/bin/conda}"',
            f"  || {{ echo {word(_NO_PROGRAM)} >&2; exit 1; }})",
            # `create` would delete it.
            f"if [ -e {prefix}/conda-meta ]; then",
            f"  echo {word(f'{self.prefix} is an environment already.')} >&2; exit 1; fi",
            f"mkdir -p {_SCRATCH} && export MAMBA_ROOT_PREFIX={_SCRATCH}",
            f"export CONDA_PKGS_DIRS={'/var/cache/imgkit-conda' if out.mounts else f'{_SCRATCH}/pkgs'}",
            'if [ -n "${SSL_CERT_FILE-}" ]; then',
            '  export CONDA_SSL_VERIFY="$SSL_CERT_FILE" MAMBA_SSL_VERIFY="$SSL_CERT_FILE"; fi',
            solved,
            f"rm -rf {_SCRATCH}",
            caches=["conda"],
        )
