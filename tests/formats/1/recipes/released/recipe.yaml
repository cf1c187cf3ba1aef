format: 1
name: released
description: Its images, reports and releases are in ../../registry.
base: 127.0.0.1:5616/base:1
env: {EDITION: three}
checks:
  - file: {path: /etc/greeting, contains: hello}
  - {file: /etc/driver, device: true, name: gpu}
