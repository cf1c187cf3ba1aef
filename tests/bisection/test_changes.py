"""What differs between two images, as changes, and which of those must move together."""

import json
from pathlib import Path

import pytest
from support.images import unique
from support.layers import Made
from support.packaged import SITE, debian, installed

from imgkit.bisection import changes, needs
from imgkit.image.resolve import open_image
from imgkit.registry import labels
from imgkit.repack.contents import Contents

pytestmark = pytest.mark.usefixtures("project")


def built(*layers, recipe="one", **settings):
    own = {labels.TARGET: "a", labels.BASE: json.dumps({"target": "a", "layers": 1}), labels.INPUT: recipe}
    return Made(*layers, Labels=own, **settings)


def compared(good, bad):
    with (
        Contents(open_image(good.write(Path(unique())))) as old,
        Contents(open_image(bad.write(Path(unique())))) as new,
    ):
        sides = changes.Side(old), changes.Side(new)
        found = changes.between(*sides)
        return {each.key: each for each in found}, {key: own - {key} for key, own in needs.among(found, *sides).items()}


def test_the_base_the_recipe_and_the_packages_are_told_apart():
    ssl = [debian(libssl=(version, {"/usr/lib/libssl.so": version})) for version in "12"]
    good = built(ssl[0], installed("a") | installed("b"), {"/app/main.py": "1"})
    bad = built(
        ssl[1], installed("a", "2.0") | installed("b"), {f"{SITE}/b/__init__.py": "patched"}, recipe="two", User="7"
    )
    found, _ = compared(good, bad)
    assert list(found) == ["base the base", "recipe the recipe", "python a"]
    assert found["base the base"].inside == {"libssl 1 -> 2"}
    assert (found["recipe the recipe"].paths, found["recipe the recipe"].has_settings) == (
        {"/app/main.py", f"{SITE}/b/__init__.py"},
        True,
    )


def test_in_other_images_each_folder_and_the_settings_are_changes_of_their_own():
    found, _ = compared(Made({"/app/a": "1", "/etc/b": "1"}), Made({"/app/a": "2", "/etc/b": "2"}, Env=["A=1"]))
    assert list(found) == ["files /app", "files /etc", "settings the image's settings"]


def test_packages_move_together_as_far_as_their_requirements_say():
    def image(version, *more, **requires):
        names = ("torch", "nccl", "app", "loose", *more)
        return Made(
            {
                path: data
                for name in names
                for path, data in installed(name, version, requires=requires.get(name, ())).items()
            }
        )

    good = image("1", "dropped", torch=["nccl==1"], app=["torch", "dropped", "loose"])
    bad = image("2", "added", torch=["nccl==2"], app=["torch>=2", "added", "loose>=1"])
    assert {key: own for key, own in compared(good, bad)[1].items() if own} == {
        "python torch": {"python nccl"},
        "python nccl": {"python torch"},
        "python app": {"python torch", "python added"},
        "python dropped": {"python app"},
    }


def test_a_new_python_takes_every_package_of_its_folder_along():
    later = {path.replace("3.13", "3.14"): data for path, data in (installed("a") | installed("b")).items()}
    _, needed = compared(
        built({"/usr/bin/python3": "3.13"}, installed("a") | installed("b")), built({"/usr/bin/python3": "3.14"}, later)
    )
    assert (needed["python a"], needed["base the base"]) == ({"python b", "base the base"}, {"python a"})
