import pytest

from imgkit import api
from imgkit.vendors import hardware


@pytest.mark.parametrize("folder", ["bin", "sbin"])
def test_npu_smi_is_mounted_from_where_the_host_has_it(folder):
    run = api.load("ascend-libtorch").platform.run
    path = f"/usr/local/{folder}/npu-smi"
    assert path in hardware.wanted_paths(run)
    attached = hardware.attach(run, {path: 0})
    assert [each for each in attached.mounts + attached.missing if "npu-smi" in each] == [path]
    assert "/usr/local/bin/npu-smi" in hardware.attach(run, {}).missing


def test_podman_is_asked_for_gpus_by_their_cdi_name():
    attached = hardware.attach(api.load("deepep-cuda").platform.run, {})
    assert attached.flags(podman=True)[:2] == ["--device", "nvidia.com/gpu=all"]
    assert ("--gpus" in attached.flags(), "--gpus" in attached.flags(podman=True)) == (True, False)
