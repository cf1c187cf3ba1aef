"""The quick part of the corpus in benchmarks/, whose truth comes from running each image."""

import pytest

from benchmarks import corpus

pytestmark = pytest.mark.older_store
QUICK = [case for case in corpus.cases() if case.keys.get("quick")]


@pytest.mark.parametrize("case", QUICK, ids=lambda case: case.name)
def test_build_passes_just_the_images_that_work(project, debian, case):
    result = corpus.built(project, case, debian)
    assert (not result["error"], case.works(result["image"])) == (case.is_sound, case.is_sound), result["error"]
