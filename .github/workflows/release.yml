# Verifies each architecture's nightly image on its hardware and signs the report. Then it promotes those very bytes
# under one tag, if signed reports allow that, and signs the release. It needs the variable REGISTRY_USER, the secret
# REGISTRY_PASSWORD, and two key pairs from `cosign generate-key-pair`:
#   - for reports, the secrets VERIFY_KEY and VERIFY_KEY_PASSWORD, and the variable VERIFY_PUBLIC_KEY;
#   - for releases, the secrets RELEASE_KEY and RELEASE_KEY_PASSWORD, in the environment `release`.
name: Release
on:
  workflow_dispatch:
    inputs:
      target: {description: The target, required: true}
      image: {description: "Each architecture's image by digest, from the nightly summary, with spaces between", required: true}
      hardware: {description: "For each image in turn, the label of a runner with the accelerator", required: true}
      repository: {description: "Where the release goes, in the images' registry", required: true}
      version: {description: "Its tag, such as 1.2.3", required: true}
permissions: {contents: read}
# A registry cannot refuse to move a tag for us, so releases to one repository take turns.
concurrency: release-${{ inputs.repository }}
env:
  IMGKIT_SOURCE: ${{ vars.IMGKIT_SOURCE || '.' }}
  REGISTRY_USER: ${{ vars.REGISTRY_USER }}
  TARGET: ${{ inputs.target }}
  IMAGES: ${{ inputs.image }}
  HARDWARE: ${{ inputs.hardware }}
  REPOSITORY: ${{ inputs.repository }}
  VERSION: ${{ inputs.version }}

jobs:
  pair:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.pair.outputs.matrix }}
    steps:
      - id: pair
        run: |
          matrix=$(jq -nc '[env.IMAGES, env.HARDWARE | [scan("\\S+")]] | transpose
            | if flatten | all then {include: map({image: .[0], hardware: .[1]})} else error("give one runner for each image") end')
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  verify:
    needs: pair
    runs-on: ${{ matrix.hardware }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.pair.outputs.matrix) }}
    env:
      IMAGE: ${{ matrix.image }}
    steps:
      - uses: actions/checkout@v4
      - uses: sigstore/cosign-installer@v4.0.0
      - uses: ./.github/actions/set-up
        with: {name: "${{ inputs.repository }}", password: "${{ secrets.REGISTRY_PASSWORD }}"}
      - run: imgkit verify "$TARGET" --image "$IMAGE" --device --sign env://KEY
        env: {KEY: "${{ secrets.VERIFY_KEY }}", COSIGN_PASSWORD: "${{ secrets.VERIFY_KEY_PASSWORD }}"}

  release:
    needs: verify
    runs-on: ubuntu-latest
    environment: release
    steps:
      - uses: actions/checkout@v4
      - uses: sigstore/cosign-installer@v4.0.0
      - uses: ./.github/actions/set-up
        with: {name: "${{ inputs.repository }}", password: "${{ secrets.REGISTRY_PASSWORD }}"}
      - run: |
          read -ra images <<< "$IMAGES"
          imgkit release "$TARGET" "${images[@]/#/--image=}" --to "$REPOSITORY" --version "$VERSION" --also latest \
            --require-signed env://VERIFY_PUBLIC_KEY --sign env://KEY
        env:
          VERIFY_PUBLIC_KEY: ${{ vars.VERIFY_PUBLIC_KEY }}
          KEY: ${{ secrets.RELEASE_KEY }}
          COSIGN_PASSWORD: ${{ secrets.RELEASE_KEY_PASSWORD }}
