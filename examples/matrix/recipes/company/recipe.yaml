description: What every image of the company has.
base: debian:trixie-slim
labels:
  org.opencontainers.image.vendor: Example Inc.
stop_signal: SIGINT
steps:
  - apt: [python3, python3-pip]
  - file: {from: NOTICE, to: /usr/share/example/}
    why: Every image must say who supports it.
checks:
  - file: {path: /usr/share/example/NOTICE, contains: platform team}
    name: the notice is there
