description: Acme accelerators.
toolkit:
  name: Acme SDK
  version:
    - {file: /etc/acme.conf, pattern: '^version=(\S+)'}
collective: {name: accl, files: [libaccl.so*], symbol: acclGetVersion}
