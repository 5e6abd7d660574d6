"""A reboot that provisioning needs, on the guest's real kernel."""

from support.playbooks import play


def test_nouveau_means_a_reboot_which_is_made_only_with_consent(guest):
    guest.shell("mv /root/initrd.img-* /boot; insmod /usr/lib/lab/nouveau.ko")
    waiting = play("site.yml", guest.inventory)
    assert (waiting.status, waiting.states) == (0, {"guest": "REBOOT PENDING"}), waiting.output
    rebooted = play("site.yml", guest.inventory, gpunode_allow_reboot=True)
    assert (rebooted.status, rebooted.states) == (0, {"guest": "READY"}), rebooted.output
