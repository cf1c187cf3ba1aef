import pytest
from hypothesis import given
from hypothesis import strategies as st

from imgkit import api
from imgkit.base.errors import UsageError
from imgkit.recipe.own import parsing
from imgkit.recipe.own.words import expand
from imgkit.recipe.pins import Pins
from imgkit.render.identity import input_hash
from imgkit.render.renderer import render

DIGEST = "sha256:" + "0" * 64
MANY_STAGES = """\
# syntax=docker/dockerfile:1
ARG VERSION=1 FLAVOUR
ARG BASE=debian:${VERSION}${FLAVOUR:+-$FLAVOUR}
from docs:1 as docs
COPY docs /docs

FROM --platform=$BUILDPLATFORM node AS node
  copy ["my src", "/src"]
RUN --mount=type=bind,source=lock,target=/lock \\
# a comment

    --mount=from=tools:2,target=/tools --mount=type=secret,id=HF_TOKEN <<ONE python3 && cat <<-'TWO'
FROM inside:1
from os import path
ONE
\tCOPY not-this /
\tTWO

FROM $BASE AS Final
ARG FLAVOUR
COPY --from=1 /src /src
COPY --chown=1 --from=uv:3 /uv /uv
ADD https://example.com/a requirements-${FLAVOUR}.txt /
COPY <<EOF /note
text
