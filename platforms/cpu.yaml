description: No accelerator.
torch: {device: cpu, backend: gloo}
