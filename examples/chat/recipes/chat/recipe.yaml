description: Serves a small language model on the CPU, from a mounted folder.
base: debian:trixie-slim
steps:
  - apt: [python3-torch, python3-venv]
    why: Debian's torch is built for the CPU. PyPI's brings 5 GB of CUDA.
  - run: python3 -m venv --system-site-packages /opt/venv
  - env: {PATH: "/opt/venv/bin:$PATH"}
  - pip: ["transformers==4.57.1", fastapi, uvicorn]
  - copy: {local: ../../app, to: /app}
user: "10001"
expose: [8000]
cmd: [python3, /app/serve.py, --model, /models/smollm2]

trial:
  mounts: [{from: ../../models/smollm2, to: /models/smollm2}]
  timeout: 600

checks:
  - service:
      ready: /health
      requests:
        - path: /chat
          json: {messages: [{role: user, content: "What is the capital of France?"}], max_tokens: 8}
          body: The capital of France is Paris
      stops_within: 30
    name: it knows the capital of France
    timeout: 600

runs_on:
  - {pod: ../../k8s/deployment.yaml, model: ../../models/smollm2}
