"""The rehearsals' Dockerfiles in images/ build with the docker command alone, and what they make is verified."""

import os

import pytest
from support.images import NETWORK, docker, unique
from support.project import ROOT

pytestmark = [pytest.mark.large, pytest.mark.older_store]


@pytest.mark.parametrize("name", ["ascend-libtorch", "deepep-cuda", "iluvatar-bi100", "rocm-vllm"])
def test_a_rehearsal_builds_with_no_context_and_no_imgkit(project, debian, builder, docker_config, name):
    committed = (ROOT / "images" / name / "Dockerfile.rehearsal").read_text()
    dockerfile = committed.replace("FROM debian:trixie-slim ", f"FROM {debian} ")
    env = os.environ | {"DOCKER_BUILDKIT": str(int(builder == "buildkit"))}
    docker("build", "--network", NETWORK, "-t", tag := f"imgkit/{unique()}", "-", input=dockerfile, env=env)
    project.run("verify", f"{name}:rehearsal", "--image", tag)
    docker("rmi", tag)
