import json

import pytest
from support.images import results


@pytest.mark.parametrize("image", ["tiny", "python"])
def test_a_device_run_must_see_the_device_that_the_host_has(project, request, image):
    """`needs` is for what a vendor's toolkit attaches. With none, the engine starts the container all the same."""
    image = request.getfixturevalue(image)
    project.recipe(base=image, platform="acme", checks=[{"command": "true", "device": True, "name": "gpu"}])
    for attached, status in (([], "failed"), (["/dev/loop-control"], "passed")):
        settings = {"needs": ["/dev/loop-contro[l]"], "optional_devices": attached}
        project.write("platforms/acme.yaml", json.dumps({"run": settings}))
        report = project.run("verify", "app", "--image", image, "--device", "--json", code=int(not attached)).json
        assert (report["device"], results(report)["gpu"]["status"]) == (bool(attached), status)
        assert attached or "gave the container no /dev/loop-contro[l]" in results(report)["hardware"]["detail"]


def test_an_engine_that_cannot_give_gpus_fails_the_run(project, tiny):
    project.write("platforms/acme.yaml", "run: {gpus: true}")
    project.recipe(base=tiny, platform="acme", checks=[{"command": "true", "device": True}])
    assert "cannot attach the GPUs" in project.run("verify", "app", "--image", tiny, "--device", code=1).err
