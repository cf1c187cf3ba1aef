import pytest

from imgkit import api
from imgkit.registry.reference import Reference
from imgkit.release import tags as naming
from imgkit.util.errors import UsageError


def nightly(target, arch="amd64", **variables):
    recipe = api.load(target, variables=variables)
    return str(naming.Places([recipe], "r.example/team/").of(recipe).tag(arch)).removeprefix("r.example/team/")


def test_cells_share_a_repository_and_other_variants_have_their_own(project):
    project.recipe(base="x", matrix={"py": ["3.12"]}, tag="py${{ py }}", variants={"slim": {}})
    assert [nightly("app:3.12"), nightly("app:3.12", "arm64"), nightly("app:slim")] == [
        "app:nightly-py3.12",
        "app:nightly-arm64-py3.12",
        "app-slim:nightly",
    ]


def test_each_set_has_nightlies_of_its_own(project):
    project.recipe(base="x", vars={"a": "", "b": ""})
    assert (nightly("app"), nightly("app", b="2", a="1.0")) == ("app:nightly", "app:nightly-a-1.0-b-2")
    awkward = ["1.0-b-2", "x/y", "x_y", "x:y", "", "é", "1" * 200]
    tags = {nightly("app", a=value) for value in awkward} | {"app:nightly", "app:nightly-a-1.0-b-2"}
    assert len(set(map(Reference.parse, tags))) == len(awkward) + 2


def test_a_base_that_is_a_cell_is_found_in_the_shared_repository(project):
    project.recipe(name="company", base="x", matrix={"py": ["3.12"]}, tag="py${{ py }}")
    recipe = project.load(base="imgkit/company:py3.12")
    places = naming.Places([recipe], "r.example")
    assert str(places.of_base(Reference.parse(recipe.base)).tag("amd64")) == "r.example/company:nightly-py3.12"
    assert str(places.of_base(Reference.parse("imgkit/other:slim")).tag("amd64")) == "r.example/other-slim:nightly"


TAGS = "1.16.0 1.16.0-slim 1.17.0-full 1.17.0-rc1-slim 1.17.0b2 1.16.1-r2 1.16.2-3fa9c0d 1.16.0-py3.12 1.16.0-a100 2.0"


@pytest.mark.parametrize(
    ("version", "before"),
    [
        ("1.17.0-slim", "1.17.0-rc1-slim 1.16.0-slim"),
        ("1.17.0", "1.17.0b2 1.16.2-3fa9c0d 1.16.1-r2 1.16.0"),
        ("1.17.0-py3.13", ""),
        ("v1.17.0-py3.12", "1.16.0-py3.12"),
        ("1.17.0-a100", "1.16.0-a100"),
    ],
)
def test_the_versions_before_one_are_of_its_kind(project, version, before):
    assert naming.before(project.load(base="x"), version, TAGS.split()) == before.split()


def test_the_versions_before_a_cells_are_that_cells(project):
    project.recipe(base="x", matrix={"py": ["3.12", "3.13"]})
    tags = ["1.0-3.12", "1.0-3.13", "1.1-3.12", "1.0-1-3.13", "latest-3.13", "1.0"]
    assert naming.before(api.load("app:3.13"), "1.1-3.13", tags) == ["1.0-1-3.13", "1.0-3.13"]


@pytest.mark.parametrize(
    ("target", "image", "said"), [("app:*", None, "app:slim is not one"), ("app", "r.example/app", "for each cell")]
)
def test_what_would_get_one_tag_is_not_released_together(project, target, image, said):
    project.recipe(base="x", matrix={"py": ["3.12", "3.13"]}, variants={"slim": {}})
    with pytest.raises(UsageError, match=said):
        api.release_cells(
            api.load_many([target]), api.ReleaseOptions(repository="r.example/a", version="1", image=image)
        )


@pytest.mark.parametrize(("version", "advice"), [("latest", "--also"), ("nightly-1", "for itself"), ("1+2", "letters")])
def test_a_tag_that_cannot_be_a_version_is_refused(project, version, advice):
    with pytest.raises(api.UsageError, match=advice):
        api.release(project.load(base="debian:13"), api.ReleaseOptions(repository="team/app", version=version))
