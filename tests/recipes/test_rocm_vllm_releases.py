"""The releases that rocm-vllm knows."""

import re

import pytest
from support import downloads

from imgkit import api
from imgkit.util.errors import UsageError

AMD = "rocm/pytorch:rocm7.2.2_ubuntu24.04_py3.12_pytorch_release_2.10.0"


def shown(target, **variables):
    return api.show(api.load(target, variables=variables))


def step(described, kind):
    return next(each[kind] for each in described["steps"] if kind in each)


@pytest.mark.parametrize(
    ("version", "local", "hip", "source_base"),
    [
        ("0.21.0", "rocm722", "7.2", AMD),
        ("0.28.0", "rocm723", "7.2", "vllm/vllm-openai-rocm:v0.28.0-base"),
        ("0.32.0", "rocm723", "7.2", "vllm/vllm-openai-rocm:v0.32.0-base"),
        ("0.33.0", "rocm100", "7.15", "vllm/vllm-openai-rocm:v0.33.0-base"),
        ("0.35.0", "rocm101", "7.16", "vllm/vllm-openai-rocm:v0.35.0-base"),
    ],
)
def test_one_var_chooses_the_base_the_local_version_and_the_hip(project, version, local, hip, source_base):
    official, source = shown("rocm-vllm", vllm=version), shown("rocm-vllm:source", vllm=version)
    assert (official["base"], source["base"]) == (f"vllm/vllm-openai-rocm:v{version}", source_base)
    assert official["checks"][0]["platform"]["built_with"] == f"=={hip}.*"
    assert step(source, "dist_info")["version"] == f"{version}+{local}"
    assert ("/opt/rocm/" in str(source["steps"])) == (hip == "7.2")


def test_the_defaults_are_the_last_release_on_rocm_7_and_the_newest_on_rocm_10(project):
    assert shown("rocm-vllm")["base"].endswith(":v0.32.0")
    assert shown("rocm-vllm:rocm10")["base"].endswith(":v0.35.0")


def test_no_table_lacks_a_release(project):
    releases = shown("rocm-vllm")["choices"]["vllm"]
    found = [shown("rocm-vllm:source", vllm=each)["vars"] for each in releases]
    assert len({each["vllm_sha256"] for each in found}) == len(releases)
    assert len({each["packages_before"] for each in found} - {""}) == len(releases)
    assert [each["vllm"] for each in found if each["rocm_release"] == "7.2.2"] == ["0.21.0"]


@pytest.mark.parametrize("version", ["0.21.0", "0.32.0", "0.35.0"])
def test_the_tables_agree_with_the_releases_own_dockerfile(project, version):
    dockerfile = (downloads.vllm(version) / "docker/Dockerfile.rocm_base").read_text()
    stated = re.search(r"^ARG (?:ROCM_SDK_VERSION=|BASE_IMAGE=rocm/\S+:)([\d.]+)", dockerfile, re.MULTILINE)[1]
    assert shown("rocm-vllm", vllm=version)["vars"]["rocm_release"] == stated


@pytest.mark.parametrize("version", ["0.21.0", "0.32.0", "0.35.0"])
def test_the_release_has_the_flags_and_the_fields_of_the_service_check(project, version):
    services = [check["service"] for check in shown("rocm-vllm", vllm=version)["checks"] if "service" in check]
    service = max(services, key=lambda each: len(each.get("requests", ())))
    source = downloads.vllm(version) / "vllm"
    flags = re.findall(r'"(--[\w-]+)"', (source / "engine/arg_utils.py").read_text())
    assert {word.partition("=")[0] for each in services for word in each.get("args", ())[1:]} <= set(flags)
    fields = re.findall(r"^    (\w+): ", (source / "entrypoints/openai/completion/protocol.py").read_text(), re.M)
    assert set(service["requests"][1]["json"]) <= set(fields)


@pytest.mark.parametrize("variant", ["source", "rehearsal"])
def test_an_unknown_release_needs_only_its_hash_and_only_where_the_sdist_is_used(project, variant):
    assert shown("rocm-vllm", vllm="0.25.0")["base"].endswith(":v0.25.0")
    with pytest.raises(UsageError, match=r"--set vllm_sha256=VALUE .* 0\.21\.0, 0\.28\.0"):
        shown(f"rocm-vllm:{variant}", vllm="0.25.0")
    given = {"vllm": "0.25.0", "vllm_sha256": "a" * 64}
    project.recipe(extends="rocm-vllm", vars=given)
    for each in (shown(f"rocm-vllm:{variant}", **given), shown(f"app:{variant}")):
        assert step(each, "source")["sha256"] == "a" * 64
        assert step(each, "dist_info")["version"] == "0.25.0+rocm722"
        assert each["base"] == (AMD if variant == "source" else "debian:trixie-slim")


def test_a_recipe_that_sets_the_rocm_and_the_local_version_itself_gets_them(project):
    project.recipe(extends="rocm-vllm", vars={"vllm": "0.35.0", "rocm": "7.14", "local_version": "rocm.mine"})
    assert shown("app")["checks"][0]["platform"]["built_with"] == "==7.14.*"
    assert step(shown("app:source"), "dist_info")["version"] == "0.35.0+rocm.mine"
