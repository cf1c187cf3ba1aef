# Fails if images/ is stale or a rehearsal breaks. The variable IMGKIT_SOURCE says where pip gets imgkit.
name: Pull request
on: pull_request
permissions: {contents: read}
env:
  IMGKIT_SOURCE: ${{ vars.IMGKIT_SOURCE || '.' }}

jobs:
  render:
    runs-on: ubuntu-latest
    outputs:
      rehearsals: ${{ steps.list.outputs.rehearsals }}
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "$IMGKIT_SOURCE"
      - run: imgkit render --all --check
      - run: imgkit lint
      - id: list
        run: |
          imgkit list --json > targets.json
          echo "rehearsals=$(jq -c 'map(select(.rehearsal and (.path | startswith("recipes/"))).target)' targets.json)" >> "$GITHUB_OUTPUT"

  rehearse:
    needs: render
    if: needs.render.outputs.rehearsals != '[]'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        target: ${{ fromJSON(needs.render.outputs.rehearsals) }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "$IMGKIT_SOURCE"
      - run: imgkit build "$TARGET" --html report.html
      - if: always()
        uses: actions/upload-artifact@v4
        with: {name: "rehearsal-${{ strategy.job-index }}", path: report.html, if-no-files-found: ignore}
