"""A program that was written from the manual of a release still finds every name that it uses."""

import dataclasses
import importlib
import inspect
import typing

import pytest
import typer
import yaml
from support.project import ROOT

from imgkit import api, cli

WRITTEN = yaml.safe_load((ROOT / "tests/formats/names-of-0.2.yaml").read_text())
# Properties, which are in no JSON by themselves. `lint` and `doctor` add theirs, as the last test here shows.
PROPERTIES = {"load", "load_many", "lint", "doctor", "tally"}


def cases(section):
    return [pytest.param(name, text.split(), id=name) for name, text in WRITTEN[section].items()]


def hints(of):
    return typing.get_type_hints(of, localns={"Report": api.Report, "Outcome": api.Outcome})


def classes_in(hint):
    inner = [each for argument in typing.get_args(hint) for each in classes_in(argument)]
    return inner or [hint] * getattr(hint, "__module__", "").startswith("imgkit")


@pytest.mark.parametrize(("words", "flags"), cases("flags"))
def test_a_command_has_its_flags(words, flags):
    command = typer.main.get_command(cli.app)
    for word in words.split()[1:]:
        command = command.get_command(None, word)
    assert set(flags) <= {"--help", *(flag for each in command.params for flag in each.opts + each.secondary_opts)}


@pytest.mark.parametrize(("name", "keywords"), cases("keywords"))
def test_a_function_has_its_keywords(name, keywords):
    parameters = inspect.signature(getattr(api, name)).parameters
    assert set(keywords) <= parameters.keys()
    required = [each for each in parameters if parameters[each].default is inspect.Parameter.empty]
    assert required == keywords[: len(required)]


@pytest.mark.parametrize(("name", "paths"), cases("fields"))
def test_a_result_has_its_fields(name, paths):
    for path in paths:
        [cls], (*above, last) = classes_in(hints(getattr(api, name))["return"]), path.split(".")
        for field in above:
            [cls] = classes_in(hints(cls)[field])
        fields = [each.name for each in dataclasses.fields(cls)]
        assert last in fields or ({name, path} & PROPERTIES and hasattr(cls, last)), path


@pytest.mark.parametrize(("module", "names"), cases("names"))
def test_a_public_module_has_its_names(module, names):
    assert [name for name in names if not hasattr(importlib.import_module(module), name)] == []


def test_the_api_exports_the_types_that_it_returns():
    functions = filter(inspect.isfunction, (getattr(api, name) for name in api.__all__))
    returned = {cls for function in functions for cls in classes_in(hints(function)["return"])}
    assert api.Fit in returned
    assert [cls for cls in returned if getattr(api, cls.__name__, None) is not cls] == []


def test_lint_and_doctor_print_their_own_names_for_a_findings_fields(project):
    project.recipe(base="debian:13")
    [found] = project.run("lint", "--json", code=1).json
    assert (found["rule"], found["place"]) == ("no-checks", "recipes/app/recipe.yaml")
    assert "has no checks" in found["message"]
    found = project.run("doctor", "--json", env={"DOCKER_HOST": f"unix://{project.folder}/none"}, code=3).json[0]
    assert (found["status"], found["subject"]) == ("failed", "engine")
    assert "none" in found["detail"]
