"""The files by which limits and settings outlast a boot."""

from __future__ import annotations

HEADING = "# Written by gpunode's role host_tuning.\n"
HARD_NOFILE = 1 << 20  # no lower than any distribution's own
BOOT_SERVICE = f"""{HEADING}[Unit]
Description=Restore the kernel's settings for GPU training
After=systemd-sysctl.service systemd-modules-load.service tuned.service cpufrequtils.service
Before=slurmd.service kubelet.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/opt/gpunode/bin/gpunode restore-tuning

[Install]
WantedBy=multi-user.target
"""


def nofile(wanted: int, kernels_most: int) -> tuple[int, int]:
    """Soft and hard. Above the kernel's fs.nr_open pam_limits fails, and with it every login."""
    return min(wanted, kernels_most), min(max(wanted, HARD_NOFILE), kernels_most)


def login_limits(soft: int, hard: int) -> str:
    """On Debian and Ubuntu, * leaves root out."""
    limits = ("- memlock unlimited", f"soft nofile {soft}", f"hard nofile {hard}")
    return HEADING + "".join(f"{who} {limit}\n" for who in ("*", "root") for limit in limits)


def service_limits(soft: int, hard: int) -> str:
    return f"{HEADING}[Service]\nLimitMEMLOCK=infinity\nLimitNOFILE={soft}:{hard}\n"


def logind(remove_ipc: bool) -> str:
    return f"{HEADING}[Login]\nRemoveIPC={'yes' if remove_ipc else 'no'}\n"


def grub(option: str) -> str:
    return f'{HEADING}GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX {option}"\n'
