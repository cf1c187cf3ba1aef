"""The application that a server's arguments name."""

from __future__ import annotations

import re
from typing import Sequence

# These put the working folder on the path, and import MODULE:NAME.
SERVERS = ("uvicorn", "gunicorn", "hypercorn", "daphne", "granian", "waitress-serve")
# These run a script only when a browser connects, so a start does not reach it.
ON_DEMAND = ("streamlit", "panel", "bokeh")
# These run a script that is named among their arguments.
RUN_SCRIPTS = (*ON_DEMAND, "fastapi", "chainlit", "gradio", "accelerate", "deepspeed")
# With these, a server may take its path from somewhere that is not read.
VARIABLES = ("UVICORN_APP_DIR", "GUNICORN_CMD_ARGS")
_ELSEWHERE = re.compile(r"-c.*|--(config|paste|pythonpath|env-file|working-dir|help|version).*")
_FOLDERS = ("--app-dir", "--chdir")
_FLAGS = ("--reload", "--factory", "--preload", "--proxy-headers", "--no-access-log")


def application(words: Sequence[str]) -> tuple[str, str] | None:
    """MODULE:NAME and the folder in a server's arguments, where they leave no doubt."""
    parts = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    named, folder = [], ""
    for before, word in zip(["", *parts], parts):
        is_value = before.startswith("-") and before not in _FLAGS
        if _ELSEWHERE.fullmatch(word) or (re.search(r"[$`~]", word) and (before in _FOLDERS or not is_value)):
            return None
        if before in _FOLDERS:
            folder = word
        elif not is_value and (found := re.fullmatch(r"(\w[\w.]*:[A-Za-z_]\w*).*", word)):
            named.append(found[1])
    return (named[0], folder) if len(named) == 1 else None
