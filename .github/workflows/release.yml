# Verifies a nightly image on the hardware, then promotes those very bytes. It needs the variable REGISTRY_USER
# and the secret REGISTRY_PASSWORD.
name: Release
on:
  workflow_dispatch:
    inputs:
      target: {description: The target, required: true}
      image: {description: "The image by digest, from the nightly summary", required: true}
      repository: {description: "Where the release goes, in the image's registry", required: true}
      version: {description: "Its tag, such as 1.2.3", required: true}
      hardware: {description: The label of a runner with the accelerator, required: true}
permissions: {contents: read}
# A registry cannot refuse to move a tag for us, so releases to one repository take turns.
concurrency: release-${{ inputs.repository }}
env:
  IMGKIT_SOURCE: ${{ vars.IMGKIT_SOURCE || '.' }}
  REGISTRY_USER: ${{ vars.REGISTRY_USER }}
  TARGET: ${{ inputs.target }}
  IMAGE: ${{ inputs.image }}
  REPOSITORY: ${{ inputs.repository }}
  VERSION: ${{ inputs.version }}

jobs:
  verify:
    runs-on: ${{ inputs.hardware }}
    steps:
      - uses: actions/checkout@v4
      - run: pipx install --force "$IMGKIT_SOURCE"
      - run: printenv PASSWORD | docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin
        env: {PASSWORD: "${{ secrets.REGISTRY_PASSWORD }}"}
      - run: imgkit verify "$TARGET" --image "$IMAGE" --device --attach

  release:
    needs: verify
    runs-on: ubuntu-latest
    environment: release
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "$IMGKIT_SOURCE"
      - run: printenv PASSWORD | docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin
        env: {PASSWORD: "${{ secrets.REGISTRY_PASSWORD }}"}
      - run: imgkit release "$TARGET" --image "$IMAGE" --to "$REPOSITORY" --version "$VERSION" --also latest
