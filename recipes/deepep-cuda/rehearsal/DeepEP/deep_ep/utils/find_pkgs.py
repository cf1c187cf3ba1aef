import importlib.util
import os


def find_nccl_root():
    return os.environ.get('EP_NCCL_ROOT_DIR') or importlib.util.find_spec('nvidia.nccl').submodule_search_locations[0]
