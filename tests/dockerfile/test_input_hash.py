"""What `imgkit.input` goes by. samples.json has the hashes that imgkit 0.2 gave the samples, and never changes."""

import copy
import dataclasses
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.project import ROOT
from support.rendering import instructions
from support.samples import FILES, RECIPES

from imgkit import api, steps
from imgkit.config.decoding import key
from imgkit.dockerfile.input_hash import input_hash, was_built_from
from imgkit.dockerfile.options import RenderOptions
from imgkit.dockerfile.renderer import render
from imgkit.util.errors import UsageError
from imgkit.verify.fingerprint import checks_hash

RECORDED = json.loads((ROOT / "tests/support/samples.json").read_bytes())


def sample(project, name, **changes):
    return project.load(name=name, **{"files": FILES, **RECIPES[name], **changes})


@pytest.mark.parametrize("name", RECIPES)
def test_an_image_of_the_last_release_is_current_until_its_recipe_changes(project, name):
    recipe, image = sample(project, name), {"imgkit.input": RECORDED[name]["input"]}
    assert was_built_from(recipe, image)
    assert checks_hash(recipe) == RECORDED[name]["checks_hash"]
    assert not was_built_from(sample(project, name, workdir="/elsewhere"), image)


@pytest.mark.parametrize("file", ["shim.py", "tree/empty", "a.diff"])
def test_a_changed_file_makes_an_image_stale(project, file):
    changed = sample(project, "changes", files=FILES | {file: FILES["a.diff"].replace("two", "three")})
    assert not was_built_from(changed, {"imgkit.input": RECORDED["changes"]["input"]})


def test_a_key_that_the_last_release_lacked_counts_only_where_it_is_used(project):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Newer(steps.Step):
        nice: int = key("A priority.", 0)

    def with_key(recipe, nice):
        first = recipe.stages[0]
        first = dataclasses.replace(first, steps=(Newer(**vars(first.steps[0]), nice=nice),))
        return dataclasses.replace(recipe, stages=(first, *recipe.stages[1:]))

    recipe = sample(project, "scratch")
    image = {"imgkit.input": RECORDED["scratch"]["input"]}
    assert was_built_from(with_key(recipe, 0), image)
    assert not was_built_from(with_key(recipe, 5), image)


def test_an_image_without_the_label_is_stale(project):
    assert not was_built_from(sample(project, "bare"), {})


def test_the_hash_is_the_label_of_every_flavour(project):
    recipe = sample(project, "installs")
    portable, cached = render(recipe), render(recipe, flavour=RenderOptions(mounts=True))
    assert "--mount" in cached.text
    assert "--mount" not in portable.text
    assert all(f'imgkit.input="{input_hash(recipe)}"' in each.text for each in (portable, cached))


def test_wording_layout_and_defaults_do_not_count(project):
    plain = project.load(
        """
        base: debian:13
        hold: [a-b, c]
        steps:
          - pip: [six]
          - patch: {name: p, root: /src, diff: a.diff}
        """,
        files=FILES,
    )
    wordy = project.load(
        """
        # A comment.
        steps:
          - pip: {packages: ["${{ what }}"], no_deps: false, options: []}
            name: Ours
            why: A reason.

          - patch: {diff: renamed.diff, name: p, root: /src, why: Another., temporary: no, installed_as: {}}
        hold: [c, A_b]
        base: debian:13
        python: python3
        vars: {what: six, unused: x}
        context: elsewhere
        secrets: {unused: {env: A}}
        checks: [python: six]
        """,
        files={"renamed.diff": FILES["a.diff"]},
    )
    assert input_hash(wordy) == input_hash(plain)


def _places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for name, child in children:
        yield (*path, name)
        yield from _places(child, (*path, name))


_PLACES = [(name, path) for name, keys in RECIPES.items() for path in _places(keys)]


def _essence(recipe):
    """The instructions, but for the hash and for the order of ports."""
    text = api.render(recipe).replace(input_hash(recipe), "")
    return [sorted(line.split()) if line.startswith("EXPOSE") else line for line in instructions(text)]


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(_PLACES), st.sampled_from(["remove", "alter"]))
def test_the_hash_changes_exactly_when_the_instructions_do(project, place, edit):
    name, (*path, last) = place
    holder = keys = copy.deepcopy(RECIPES[name])
    for part in path:
        holder = holder[part]
    if edit == "remove" or isinstance(holder[last], dict | list | bool):
        del holder[last]
    else:
        holder[last] += 1 if isinstance(holder[last], int) else "1"
    before = sample(project, name, files=FILES | {"long.txt": "short"})
    try:
        after = project.load(name=name, **keys)
    except UsageError:
        return
    # A secret that is only mounted leaves no trace in the portable text.
    counts = _essence(before) != _essence(after) or [each.secrets for each in before.steps] != [
        each.secrets for each in after.steps
    ]
    assert (input_hash(before) != input_hash(after)) == counts
