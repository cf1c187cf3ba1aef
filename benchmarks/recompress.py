"""The least that repacking an image in a registry can cost: inflates each layer, and compresses it as imgkit does."""

import sys
from collections import deque

from benchmarks.inflate import layers
from imgkit.image import packing

for chunks in layers(sys.argv[1]):
    deque(packing.gzipped(chunks), maxlen=0)
