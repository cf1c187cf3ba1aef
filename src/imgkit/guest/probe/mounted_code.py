"""Some images hold only a runtime, and their cluster mounts the code. The names of folders and modules tell which."""

import re

_FOLDER = re.compile(r"/(mnt|git|git-sync|repo|workspace|opt/ml|dags|jobs?)(/|$)|user|plugin|mount|custom|handler")
_MODULE = re.compile(
    r"(user|custom|my)_?\w*|(\w+_)?(handler|plugin|job|task|hook|pipeline|predictor|transform|flow|model|rule)s?|main"
)


def is_folder(path: str) -> bool:
    """Whether it is named for mounted code. That says nothing of one that has files."""
    return bool(_FOLDER.search(path)) and not path.startswith(("/home/", "/usr/"))


def is_module(name: str) -> bool:
    """Whether it is named as a user's own module is, and no published one."""
    return bool(_MODULE.fullmatch(name.partition(".")[0]))
