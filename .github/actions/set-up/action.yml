name: Set up
description: Installs imgkit from IMGKIT_SOURCE, and logs in as REGISTRY_USER.
inputs:
  name: {description: "A prefix, a repository or an image in the registry", required: true}
  password: {description: The registry's password, required: true}
runs:
  using: composite
  steps:
    - shell: bash
      run: pipx install --force "$IMGKIT_SOURCE"
    - shell: bash
      env: {NAME: "${{ inputs.name }}", PASSWORD: "${{ inputs.password }}"}
      # The first part of a name like team/app is no host: it is an account on Docker Hub.
      run: |
        host=${NAME%%/*}
        [[ $host == *[.:[:upper:]]* || $host == localhost ]] || host=docker.io
        printenv PASSWORD | docker login "$host" --username "$REGISTRY_USER" --password-stdin
