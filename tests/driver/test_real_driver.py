"""The role installs Debian's real driver packages, and the real DKMS builds NVIDIA's real module.

A container runs its host's kernel, so the module is built for the kernel that would boot next, and is never loaded.
"""

import pytest

from lab import machines
from lab.containers import Fleet
from support.playbooks import play

FLEET = Fleet("driver")


@pytest.fixture
def desk():
    FLEET.start({"desk": machines.workstation()}, kind="driver")
    FLEET.shell("desk", "cd /usr/local/sbin; rm modinfo modprobe rmmod")
    yield
    FLEET.remove()


def test_debians_driver_is_installed_built_and_held(desk):
    def site():
        return play(
            "site.yml",
            FLEET.inventory,
            options=["--tags", "nvidia_driver,verify", "--diff"],
            nvidia_driver_source="distribution",
            nvidia_driver_module="proprietary",
        )

    run = site()
    assert (run.status, run.states) == (0, {"desk": "REBOOT PENDING"}), run.output
    module = FLEET.shell("desk", "modinfo -k $(ls /lib/modules) nvidia-current")
    version = FLEET.shell("desk", "dpkg-query --show --showformat '${source:Upstream-Version}' nvidia-smi")
    assert f"version:        {version}\n" in module
    assert "alias:          pci:v000010DE" in module
    assert {"nvidia-kernel-dkms", "nvidia-smi", "libcuda1"} <= set(FLEET.shell("desk", "apt-mark showhold").split())
    again = site()
    assert again.changed == {"desk": 0}, again.output
