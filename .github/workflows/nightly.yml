# Rebuilds what changed, one job for each target and architecture. It needs the variables IMGKIT_PREFIX (such as
# registry.example.com/team) and REGISTRY_USER, and the secret REGISTRY_PASSWORD. Set the variable ARCHITECTURES to
# "amd64 arm64" for both. Layer cache goes to IMGKIT_PREFIX/build-cache, or to the repository in the variable
# IMGKIT_CACHE. Vendor images need more disk than a hosted runner has: name your own in the variables BUILD_RUNNER
# and BUILD_RUNNER_ARM64.
name: Nightly
on:
  schedule: [{cron: "17 1 * * *"}]
  workflow_dispatch:
permissions: {contents: read}
concurrency: nightly
env:
  IMGKIT_SOURCE: ${{ vars.IMGKIT_SOURCE || '.' }}
  IMGKIT_PREFIX: ${{ vars.IMGKIT_PREFIX }}
  IMGKIT_CACHE: ${{ vars.IMGKIT_CACHE }}
  ARCHITECTURES: ${{ vars.ARCHITECTURES || 'amd64' }}
  REGISTRY_USER: ${{ vars.REGISTRY_USER }}
  MAX_AGE: 7d

jobs:
  plan:
    if: vars.IMGKIT_PREFIX != ''
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
        with: {name: "${{ vars.IMGKIT_PREFIX }}", password: "${{ secrets.REGISTRY_PASSWORD }}"}
      - id: plan
        # A target that cannot be planned is in the matrix too, and fails in a job of its own.
        run: |
          for arch in $ARCHITECTURES; do
            imgkit plan --to "$IMGKIT_PREFIX" --arch "$arch" --max-age "$MAX_AGE" --json || [ $? = 5 ]
          done > plans.json
          echo "matrix=$(jq -sc '{include: [.[].include[] | {target, arch}]}' plans.json)" >> "$GITHUB_OUTPUT"

  build:
    needs: plan
    if: needs.plan.outputs.matrix != '{"include":[]}'
    runs-on: >-
      ${{ matrix.arch == 'arm64' && (vars.BUILD_RUNNER_ARM64 || 'ubuntu-24.04-arm') || vars.BUILD_RUNNER || 'ubuntu-latest' }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    env:
      TARGET: ${{ matrix.target }}
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/set-up
        with: {name: "${{ vars.IMGKIT_PREFIX }}", password: "${{ secrets.REGISTRY_PASSWORD }}"}
      - run: |
          imgkit nightly "$TARGET" --to "$IMGKIT_PREFIX" --arch "$ARCH" --max-age "$MAX_AGE" \
            --cache "${IMGKIT_CACHE:-${IMGKIT_PREFIX%/}/build-cache}" --html report.html >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with: {name: "nightly-${{ strategy.job-index }}", path: report.html, if-no-files-found: ignore}
