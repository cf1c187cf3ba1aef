"""Has amdsmi see no GPU, as on a kernel driver that it does not know. It runs in a check's own process."""

import amdsmi

amdsmi.amdsmi_get_processor_handles = list
