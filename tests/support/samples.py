"""Recipes that use every step kind and setting of imgkit 0.1. Hashes are recorded for them, so they never change."""

FILES = {
    "start.sh": "#!/bin/sh\necho 'it'\\''s' \"$@\"\n",
    "shim.py": "NAME = '中'\n",
    "a.diff": "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+two\n",
    "tree/crlf.txt": b"one\r\ntwo\r\n",
    "tree/inner/binary": bytes(range(256)),
    "tree/empty": b"",
    "long.txt": b"a line with no end, 'quoted'\n" * 9000 + b"tail",
}
_EDIT = {"name": "edit", "why": "A reason.", "package": "six", "file": "six.py", "find": "a = 'b'\nc\n"}
_INDEXES = {"index": "https://a.example.com/simple", "extra_index": ["https://b.example.com/simple"]}
_GIT = {"git": "https://example.com/a.git", "into": "/src/a b"}
_POINTS = {"console_scripts": {"b": "tool:b", "a": "tool:a"}}

RECIPES = {
    "bare": {"base": "debian:13"},
    "settings": {
        "base": "debian:${{ release }}",
        "vars": {"release": "13"},
        "description": 'Two\n"lines" of $TEXT',
        "platform": "cuda",
        "python": "/opt/my python",
        "env": {"B": "$A:$$", "A": 'x"y'},
        "labels": {"team": "a\\b", "org.opencontainers.image.title": "Mine"},
        "args": {"JOBS": "4", "OFF": "0"},
        "secrets": {"index": {"env": "INDEX", "as": "PIP_INDEX_URL"}, "netrc": {"file": "~/.netrc", "optional": True}},
        "hold": ["torch", "Pillow_SIMD"],
        "user": "1000:1000",
        "workdir": "/app",
        "entrypoint": "start.sh",
        "cmd": ["serve", "中"],
        "expose": ["8000", "53/udp"],
        "context": "builder",
        "verify_context": "gpu",
        "steps": [
            {"pip": ["torch"], "secrets": ["index", "netrc"], "name": "ours", "why": "A reason."},
            {"patch": _EDIT | {"replace": "", "switch": "OFF"}},
        ],
        "checks": [{"python": "torch"}, {"file": "/app"}],
    },
    "installs": {
        "base": "debian:13",
        "entrypoint": ["python3", "-m", "app"],
        "stands_in_for": "Nothing\nreal.",
        "steps": [
            {"apt": ["git", "g++=4:14.2.0-1"], "arch": "arm64"},
            {"pip": [f"package-{number}>=1" for number in range(8)]},
            {"pip": {"requirements": ["/r.txt"], "no_deps": True, "no_build_isolation": True, **_INDEXES}},
            {"pip": {"packages": ["six"], "options": ["--target", "/opt/a b"]}},
            {"run": "# a comment\n\nmake 'all' \\\n  install"},
            {"run": "#!/usr/bin/env python3\nprint(1)\n"},
            {"env": {"PATH": "/opt/bin:${PATH}"}},
            {"source": _GIT | {"commit": "a" * 40, "submodules": True}},
            {"source": _GIT | {"ref": "main"}, "arch": "amd64"},
            {"source": {"url": "https://example.com/a.tar.gz", "sha256": "b" * 64, "into": "/a"}},
            {"source": {"pypi": "six==1.17.0", "sha256": "c" * 64, "into": "/b"}},
        ],
    },
    "changes": {
        "base": "debian:13",
        "steps": [
            {"file": {"from": "tree", "to": "/opt/tree", "temporary": True}},
            {"file": {"from": "shim.py", "to": "/opt/", "mode": "0600", "installed_as": "package:a/shim.py"}},
            {"file": {"from": "long.txt", "to": "/opt/long"}, "arch": "amd64"},
            {"dist_info": {"name": "a", "version": "1", "path": "/opt"}},
            {"dist_info": {"name": "b", "version": "2", "path": "/b", "version_file": "v.py", "entry_points": _POINTS}},
            {"shim": {"module": "a.b", "from": "shim.py", "load_when": "LOAD"}},
            {"patch": _EDIT | {"insert_after": "d\n", "within": "A.b", "count": 2, "when": "six <2", "switch": "ON"}},
            {"patch": _EDIT | {"name": "before", "insert_before": "中", "installed_as": {"six.py": "/six.py"}}},
            {"patch": {"name": "diff", "root": "/src", "diff": "a.diff", "strip": 0, "temporary": True}},
        ],
    },
    "stages": {
        "base": "debian:13",
        "hold": ["six"],
        "stages": {
            "runtime": {"env": {"A": "1"}, "steps": [{"apt": ["python3"]}]},
            "build": {"from_stage": "runtime", "steps": [{"patch": {"name": "p", "root": "/src", "diff": "a.diff"}}]},
            "other": {"base": "busybox:1", "steps": [{"run": "true"}]},
        },
        "from_stage": "runtime",
        "steps": [
            {"copy": {"stage": "build", "from": "/src", "to": "/opt/a b"}},
            {"copy": {"stage": "other", "from": "/bin/sh", "to": "/opt/"}},
        ],
    },
    "scratch": {
        "base": "scratch",
        "stages": {"make": {"base": "debian:13", "steps": [{"run": "make"}]}},
        "steps": [{"copy": {"stage": "make", "from": "/out", "to": "/"}}],
    },
}
