"""Starts a recipe."""

import json
import os
from pathlib import Path

import jinja2

from imgkit import platforms
from imgkit.base.errors import Place, UsageError
from imgkit.base.files import TEMPLATES, write_whole
from imgkit.config import values
from imgkit.config.nodes import Node
from imgkit.config.project import Project
from imgkit.config.shape import Context, decode_value
from imgkit.oci.reference import ImageName
from imgkit.recipe import catalogue, load


def scaffold(project: Project, name: str, extends: str | None, base: str | None, platform: str | None) -> Path:
    decode_value(values.Slug, Node(name, Place("NAME")), Context(), "the name")
    if base:
        decode_value(ImageName, Node(base, Place("--base")), Context(), "the base")
    if platform:
        platforms.find(platform, project, [], Place("--platform"))
    folder = project.shown(project.recipes) / name
    if existing := catalogue.recipe_in(folder):
        raise UsageError(f"{existing} exists already", advice="Choose another name.")
    if extends:
        load.load_many([extends], project)
    if extends and ("/" in extends or Path(extends).is_file()):
        extends = os.path.relpath(extends, folder)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["json"] = json.dumps
    text = environment.get_template("recipe.yaml.j2").render(name=name, extends=extends, base=base, platform=platform)
    write_whole(folder / "recipe.yaml", text)
    return folder / "recipe.yaml"
