# Rebuilds what changed, one job a target. It needs the variables IMGKIT_PREFIX (such as
# registry.example.com/team) and REGISTRY_USER, and the secret REGISTRY_PASSWORD. Vendor images need more disk
# than a hosted runner has: name your own in the variable BUILD_RUNNER.
name: Nightly
on:
  schedule: [{cron: "17 1 * * *"}]
  workflow_dispatch:
permissions: {contents: read}
concurrency: nightly
env:
  IMGKIT_SOURCE: ${{ vars.IMGKIT_SOURCE || '.' }}
  IMGKIT_PREFIX: ${{ vars.IMGKIT_PREFIX }}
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
      - run: pipx install "$IMGKIT_SOURCE"
      - run: printenv PASSWORD | docker login "${IMGKIT_PREFIX%%/*}" --username "$REGISTRY_USER" --password-stdin
        env: {PASSWORD: "${{ secrets.REGISTRY_PASSWORD }}"}
      - id: plan
        # A target that cannot be planned is in the matrix too, and fails in a job of its own.
        run: |
          imgkit plan --to "$IMGKIT_PREFIX" --max-age "$MAX_AGE" --json > plan.json || [ $? = 5 ]
          echo "matrix=$(jq -c '{include: [.include[] | {target}]}' plan.json)" >> "$GITHUB_OUTPUT"

  build:
    needs: plan
    if: needs.plan.outputs.matrix != '{"include":[]}'
    runs-on: ${{ vars.BUILD_RUNNER || 'ubuntu-latest' }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: pipx install --force "$IMGKIT_SOURCE"
      - run: printenv PASSWORD | docker login "${IMGKIT_PREFIX%%/*}" --username "$REGISTRY_USER" --password-stdin
        env: {PASSWORD: "${{ secrets.REGISTRY_PASSWORD }}"}
      - run: imgkit nightly "$TARGET" --to "$IMGKIT_PREFIX" --max-age "$MAX_AGE" --html report.html >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with: {name: "nightly-${{ strategy.job-index }}", path: report.html, if-no-files-found: ignore}
