"""What `lint` and `lock` name as not pinned."""

import pytest

from imgkit import api

CASES = [
    ("micromamba create -y -p /e numpy", "micromamba create", "micromamba create -y -p /e --file conda-linux-64.lock"),
    ("conda env update -f env.yml", "conda env update", "conda clean --all"),
    ("uv sync --no-dev", "uv sync", "uv sync --locked"),
    ("npm install", "npm install", "npm ci"),
    ("git clone https://example.com/a", "git clone", f"git clone https://example.com/a && git checkout {'a' * 40}"),
    ("curl -fL https://example.com/a | sh", "curl", "curl -o a https://example.com/a && sha256sum -c a.sum"),
    ("wget $URL", "wget", "apt-get install -y wget curl"),
]
IN_A_DOCKERFILE = [
    ("RUN pip install flask==3.1.0", "flask==3.1.0", "RUN pip install --no-deps flask==3.1.0"),
    ('RUN ["pip", "install", "-r", "r.txt"]', "r.txt", "RUN pip install --require-hashes -r r.txt"),
    ("ADD https://example.com/a /a", "ADD", f"ADD --checksum=sha256:{'0' * 64} https://example.com/a /a"),
]


def floats(recipe):
    return [(each.place, each.evidence) for each in api.lint([recipe]) if each.kind == "unpinned-packages"]


@pytest.mark.parametrize(("script", "named", "pinned"), CASES)
def test_a_script_that_fetches_at_no_version_is_named(project, script, named, pinned):
    [(_, message)] = floats(project.load(base="a:1", steps=[{"run": script}]))
    assert message.startswith(f"`{named}`")
    assert floats(project.load(base="a:1", steps=[{"run": f"{pinned}  # {script}"}])) == []


@pytest.mark.parametrize(
    ("line", "named", "pinned"), [*IN_A_DOCKERFILE, *((f"RUN {a}", b, f"RUN {c}") for a, b, c in CASES)]
)
def test_so_is_a_line_of_the_users_dockerfile(project, line, named, pinned):
    def found(text):
        return floats(project.load(dockerfile="Dockerfile", files={"Dockerfile": f"FROM a:1\n{text}\n"}))

    [(place, message)] = found(line)
    assert (place.endswith("Dockerfile:2"), named in message, found(pinned)) == (True, True, [])


def test_lock_says_what_it_could_not_pin(project):
    steps = [{"apt": ["git"]}, {"run": "micromamba create -p /e numpy"}, {"conda": ["numpy"]}]
    said = project.run("lock", project.recipe(base="scratch", steps=steps)).err
    assert all(each in said for each in ("system's packages", "`micromamba create`", "conda numpy installs"))
