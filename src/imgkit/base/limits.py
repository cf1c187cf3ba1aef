"""The sizes past which imgkit refuses an input. docs/limits.md gives the reasons."""

KIB = 1024
MIB = 1024 * KIB

RECIPE_BYTES = 1 * MIB
NESTING = 32
EXPANDED_NODES = 100_000
EXPANDED_BYTES = 4 * MIB
LINE_BYTES = 16 * KIB
EMBEDDED_BYTES = 2 * MIB
EMBEDDED_FILES = 1_000
CHECK_OUTPUT_BYTES = 1 * MIB
IMAGE_LAYERS = 125
