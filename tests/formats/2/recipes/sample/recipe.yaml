format: 1
name: sample
description: Has each kind of manifest entry.
vars: {six: 1.16.0}
base: 127.0.0.1:5057/debian:13
from_stage: python
runs_on: [{uid: 1000}]
accept: [{rule: invalid-version, subject: odd*, why: It is a sample.}]
hold: [six]
env: {GREETING: "costs $$1"}
labels: {note: 'a "literal" $text'}
entrypoint: [env]
stages:
  python:
    steps:
      - apt: [python3, python3-pip]
      - pip: ["six==${{ six }}"]
  build:
    from_stage: python
    steps:
      - run: mkdir /src && echo one > /src/a.txt
      - patch: {name: in-a-stage, root: /src, diff: a.diff}
steps:
  - copy: {stage: build, from: /src, to: /opt/app}
  - file: {from: a.diff, to: /opt/kept.diff}
  - dist_info: {name: app, version: "1.0", path: /opt/app}
  - shim: {module: json.extra, from: extra.py}
  - patch:
      name: marker
      package: six
      file: six.py
      find: PY3 = sys.version_info[0] == 3
      insert_after: PATCHED = True
  - patch: {name: later, package: six, file: six.py, find: PY2, replace: OLD, when: six >=2}
  - run: |
      cd /usr/local/lib/python3*/dist-packages && mkdir odd-1.dist-info needy-1.dist-info
      printf "Name: odd\nVersion: one\n" > odd-1.dist-info/METADATA
      printf "Name: needy\nVersion: 1\nRequires-Dist: six>=2\n" > needy-1.dist-info/METADATA
checks:
  - size: {max: 2GB}
  - python: {import: six, attributes: [PATCHED]}
  - package: {name: six, version: ">=1.16"}
  - file: {path: /opt/app/a.txt, contains: two}
  - elf: /usr/bin/env
  - command: nvidia-smi
    device: true
