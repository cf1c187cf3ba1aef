"""The cuda-vllm recipe, whole: vLLM's real wheels and compilers, with no GPU."""

import re

import pytest
from support.images import make
from support.project import ROOT

from imgkit import api

pytestmark = [pytest.mark.large, pytest.mark.older_store]


@pytest.fixture(scope="module")
def built(debian):
    [result] = api.build([api.load("cuda-vllm", base=debian)])
    assert not result.error, result.error
    return result


def test_it_is_verified_with_nothing_left_to_a_rehearsal(built):
    report = built.report
    assert not (report.rehearsal or report.having("not-rehearsed"))
    assert all(each.device for each in report.having("skipped"))
    assert [(each.gpu, each.outcome) for each in report.trial.simulated] == [
        (gpu, "ran") for gpu in ("A100", "H100", "B200")
    ]


def test_inspect_names_the_kernels_that_are_off_only_where_nvcc_is_not_found(built, project):
    def said(image):
        found = api.inspect(image)
        return " ".join(each.evidence for each in (*found.faults, *found.notes))

    assert "FlashInfer and DeepGEMM" not in said(built.tags[0])
    steps = [{"run": "rm /usr/local/cuda"}]
    assert "FlashInfer and DeepGEMM" in said(make(project.folder, base=built.tags[0], steps=steps, user="10001:0"))


def test_it_fits_its_deployment_and_fails_by_name_without_the_cache(built, project):
    shipped = ROOT / "recipes/cuda-vllm/deployment.yaml"
    without = project.write("without.yaml", re.sub(r".*name: cache.*\n", "", shipped.read_text()))
    whole, broken = api.fit(built.tags[0], pod=[shipped, without], gpu="H100", driver="580").hosts
    assert (whole.verdict, broken.reasons[0].subject) == ("fits", "/home/vllm/.cache/vllm")
