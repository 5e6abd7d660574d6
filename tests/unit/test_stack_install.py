"""The guards before a change of driver, where the stand-in repository has no such case."""

import pytest

from plugins.module_utils.apply.apt import Apt
from plugins.module_utils.apply.driver_install import _for_kernels
from plugins.module_utils.apply.package_manager import REMOVE, Catalogue
from plugins.module_utils.errors import Refusal
from plugins.module_utils.host.changes import Changes
from plugins.module_utils.host.live import LiveHost
from plugins.module_utils.knowledge.packages import Packaging
from plugins.module_utils.plans.driver import DriverPlan
from plugins.module_utils.probes.activity import gpu_users


class Listed(Catalogue):
    """It has these packages, and any transaction would remove them."""

    def __init__(self, *names):
        self.names = list(names)

    def has(self, name):
        return name in self.names

    def simulate(self, wanted, driver_version=None):
        return self.names


@pytest.mark.parametrize("name", ["nvidia-fs-dkms", "nvidia-gds", "nvidia-cuda-toolkit", "libcudart12"])
def test_a_new_driver_removes_only_parts_of_the_old_one(name):
    assert Listed("libcuda1").rehearse({}, "580.95.05") == {"libcuda1": REMOVE}
    with pytest.raises(Refusal, match=f"would remove {name}"):
        Listed("libcuda1", name).rehearse({}, "580.95.05")


def test_the_kernel_that_boots_next_must_have_headers(tmp_path):
    manager = Apt(Changes(LiveHost(str(tmp_path)), dry_run=True))

    def headers(offered):
        return _for_kernels(manager, Listed(offered), Packaging("debian"), DriverPlan("install"), "1.0-old", "1.1-new")

    assert headers("linux-headers-1.1-new") == ["linux-headers-1.1-new"]
    with pytest.raises(Refusal, match=r"headers for kernel 1\.1-new"):
        headers("linux-headers-1.0-old")


def test_kubernetes_device_plugin_is_not_gpu_work(tmp_path):
    for pid, name in ((7, "nvidia-device-p"), (8, "python")):
        (tmp_path / f"proc/{pid}/fd").mkdir(parents=True)
        (tmp_path / f"proc/{pid}/fd/3").symlink_to("/dev/nvidia0")
        (tmp_path / f"proc/{pid}/comm").write_text(f"{name}\n")
    assert [user.name for user in gpu_users(LiveHost(str(tmp_path)))] == ["python"]
