# What the manual of imgkit 0.2 told its users to write. Nothing is ever taken out of this file.
flags:
  imgkit: --install-completion --project --show-completion --version
  imgkit init: --base --build-arg --build-context --dockerfile --extends --image --json --network --no-build --platform
    --project --quiet --target -q
  imgkit list: --json --project
  imgkit show: --base --json --project --set --tools
  imgkit lint: --all --base --json --project --set --strict
  imgkit schema: --help
  imgkit doctor: --base --context --json --project --set
  imgkit render: --all --base --check --json --project --set --stdout
  imgkit build: --all --arch --base --build-arg --builder --cache --context --device --html --jobs --json --junit
    --network --no-cache --no-verify --project --pull --quiet --report --set --strict --tag -j -q -t
  imgkit verify: --attach --base --context --device --html --image --json --junit --locked --network --no-attach
    --project --pull --report --set --sign --strict
  imgkit patch check: --base --build-arg --context --image --json --project --pull --set --tree
  imgkit patch new: --context --image --json --original --package --project --pull --root --tree --why
  imgkit patch refresh: --arch --base --build-arg --builder --context --image --json --network --original --project
    --pull --quiet --set --tree -q
  imgkit run: --base --context --env --image --json --network --no-device --print --project --publish --set --volume -e
    -p -v
  imgkit shell: --arch --at --base --build-arg --builder --context --json --network --project --set
  imgkit bake: --all --arch --base --build-arg --network --output --project --set -o
  imgkit inspect: --arch --context --from --imports --json --project --pull --python --sbom
  imgkit fit: --arch --context --driver --from --gpu --host --json --project --pull --python --reread --uid
  imgkit size: --arch --context --from --html --json --pull --top
  imgkit diff: --arch --context --files --from --json --no-files --project --pull --python --under
  imgkit blame: --arch --context --from --json --project --pull
  imgkit lock: --all --arch --base --build-arg --builder --context --json --network --no-packages --packages --project
    --quiet --set --update --update-package -q
  imgkit plan: --all --arch --base --build-arg --json --locked --max-age --project --set --to
  imgkit nightly: --all --arch --base --build-arg --builder --cache --context --device --html --jobs --json --junit
    --locked --max-age --network --project --quiet --set --sign --strict --summary --to -j -q
  imgkit release: --allow-older --allow-skipped --also --arch --base --context --dry-run --image --json --project
    --require-signed --set --sign --to --version
  imgkit releases: --all --arch --json --limit --page --report
keywords:
  load: target variables base project
  load_many: targets variables base project
  list_targets: project
  target_names: project
  show: recipe
  init: name extends base platform image dockerfile build_context target build_args build network project
  lint: recipes
  check_patches: recipe tree image build_args
  new_patch: recipe name tree original image root package why
  refresh_patch: recipe name tree image original options
  doctor: recipes
  render: recipe
  write_dockerfiles: recipes check prune
  bake: recipes build_args arch network
  tools: recipe
  build: recipes options jobs progress
  verify: recipe image device strict locked network progress
  run_command: recipe options
  shell: recipe at options terminal
  inspect: image imports python source arch pull progress
  fit: image gpu driver uid host reread python source arch pull progress
  size: image source arch pull progress
  diff: before after files under python source arch pull progress
  blame: image package source arch pull progress
  lock: recipes update packages update_packages options
  plan: recipes prefix max_age locked build_args arch
  nightly: recipes prefix options max_age locked jobs sign
  attach: report sign
  release: recipe options
  release_cells: recipes options
  releases: repository limit page
  stored_reports: repository version arch
  public_key: key
  html: reports
  junit: reports
  sbom: inspection
  size_html: image size
  nightly_summary: outcomes
  nightly_html: outcomes
  BuildOptions: tags verify device strict network build_args arch builder cache context no_cache pull
  ReleaseOptions: repository version image also allow_skipped allow_older dry_run arch context sign require_signed
fields: # of what each function returns, and of its command's JSON
  load: name variant target tag base is_rehearsal project
  load_many: name target
  list_targets: targets errors
  lint: rule place message
  check_patches: name outcome detail
  new_patch: recipe diff files
  refresh_patch: outcome diff before conflicts.file conflicts.path conflicts.text
  doctor: status subject detail
  write_dockerfiles: target path state
  tools: name sha256 source
  build: image tags reused report log seconds error exit_code
  verify: tally format imgkit created target image reference arch platform identity.config identity.manifest
    identity.index passed device rehearsal stands_in_for checks_hash results.name results.kind results.status
    results.place results.detail results.output results.device results.seconds results.comparisons.subject
    results.comparisons.expected results.comparisons.observed results.comparisons.ok results.comparisons.advisory
    findings.kind findings.severity findings.subject findings.evidence findings.cure findings.why findings.verdict rules
    strict started packages patches resolved steps stack needs size
  run_command: argv missing
  shell: argv
  inspect: stack patches libraries faults.severity faults.kind faults.subject faults.evidence faults.cure notes.severity
    notes.kind notes.subject notes.evidence notes.cure
  fit: verdict read_from reasons.verdict reasons.kind reasons.subject reasons.package reasons.evidence reasons.cure
    notes.verdict notes.kind notes.subject notes.package notes.evidence notes.cure host.gpus host.driver host.uid
    host.arch needs.arch needs.platform needs.uid needs.gpus needs.driver
  size: bytes stored hidden wasted steps.step steps.instruction steps.bytes steps.hidden packages.name packages.version
    packages.kind packages.where packages.bytes packages.gpu_code folders.name folders.version folders.kind
    folders.where folders.bytes folders.gpu_code gpu_code.target gpu_code.bytes gpu_code.owners waste.kind waste.subject
    waste.bytes waste.files waste.paths waste.step waste.cure
  diff: kind section name before after detail
  blame: step instruction action version where detail
  lock: state name pin before step arch
  plan: reasons error
  nightly: status image tags changes report error
  release: digest tags kept skipped changes source images signed
  release_cells: digest tags
  releases: more versions.tag versions.digest versions.verdict nightlies.tag nightlies.digest nightlies.verdict
  stored_reports: passed
names:
  imgkit.api: schema BuildResult Project Progress Recipe Report Result RunOptions Size ImgkitError CheckError UsageError
    EngineError BuildError ReleaseError
  imgkit.plugin: Action Output Entry Packages embed record word Text AbsolutePath RecipeFile RecipeTree Test key
    InvalidError Scope Platform Platforms read run Question Command View Request Answer Comparison compare_version Rule
    Finding Overview
