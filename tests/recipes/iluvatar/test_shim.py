from pathlib import Path

import pytest
from support.images import inside

pytestmark = pytest.mark.slow


def test_the_shim_agrees_with_a_plain_implementation_and_hides_nothing(project, rehearsal):
    image = rehearsal("iluvatar-bi100").tags[0]
    said = inside(image, "python3", "-", input=Path(__file__).with_name("plain_layer.py").read_text())
    assert said.splitlines()[-1] == "24 layers agree"
    assert "No faults." in project.run("inspect", image).out
