"""Takes amdsmi away, and pretends nothing else. It runs in a check's own process, and is no part of the image."""

import sys

sys.modules["amdsmi"] = None
