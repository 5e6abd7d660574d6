"""Mounts shared storage, with a local cache if that is wanted."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..errors import ChangeError, Refusal
from ..host.process import find_tool
from ..knowledge.distros import RHEL, family_of
from ..plans.boot_files import SHARED_MARK, entries, foreign_source, with_entry
from ..plans.shared import SharedPlan, SharePlan, plan_shared
from ..probes import mounts, shares
from ..spec.model import SharedSpec, Volume
from ..values import holder_of
from .mounting import FSTAB, ensure_mounted
from .site import Site
from .system import enable_service

MOUNT_SECONDS = 90.0
CACHE_CONF, CACHE_DEFAULTS, CACHE_PID = "/etc/cachefilesd.conf", "/etc/default/cachefilesd", "/run/cachefilesd.pid"
# Without a wait, Debian's init script may look for the daemon's pid file before it is written, and fail.
CACHE_START = {"RUN": "yes", "STARTTIME": "2"}
CACHE_FOLDER_RULE = "/etc/tmpfiles.d/gpunode-fscache.conf"
# Culling starts at 20% free, not 7%: checkpoints share the volume.
CACHE_LIMITS = {"brun": "25%", "bcull": "20%", "bstop": "15%"}


def converge(site: Site, spec: SharedSpec, volumes: Sequence[Volume]) -> SharedPlan:
    plan = plan_shared(shares.probe(site.changes.host, spec), spec, volumes)
    facts = site.facts()
    nfs = "nfs-utils" if family_of(facts.system) == RHEL else "nfs-common"
    wanted = {"mount.nfs": nfs} if any(share.type == "nfs" for share in spec.mounts) else {}
    wanted.update({"cachefilesd": "cachefilesd"} if plan.cache else {})
    if missing := [package for tool, package in wanted.items() if not find_tool(tool)]:
        site.packages(facts).ensure(missing)
    if plan.cache:
        _start_cache(site, plan.cache, volumes)
    failures = []
    for share in plan.mounts:
        try:
            _verify(site, share) if share.action == "verify" else _mount(site, share)
        except ChangeError as error:
            failures.append(f"mount {share.entry.path}: {error}")
    for entry in entries(site.changes.contents(FSTAB)):
        if entry.mark == SHARED_MARK and entry.path not in {share.mount for share in spec.mounts}:
            site.changes.warn(f"{entry.path} is no longer declared: unmount it, and delete its line in {FSTAB}")
    if failures:
        raise ChangeError("\n".join(failures))
    return plan


def _verify(site: Site, share: SharePlan) -> None:
    if mounts.points(site.changes.host).get(share.entry.path) != "gpfs":
        raise ChangeError("GPFS is not mounted there. That is its own tools' job: mmstartup, then mmmount")


def _mount(site: Site, share: SharePlan) -> None:
    changes, entry = site.changes, share.entry
    if foreign_source(changes.contents(FSTAB), entry.path):
        changes.warn(f"{entry.path} has a line of your own in {FSTAB}, so the options there count")
    if changes.write(FSTAB, with_entry(changes.contents(FSTAB), entry)) and share.action == "keep":
        changes.warn(f"{entry.path} is mounted, so its new options take effect at its next mount")
    # In the foreground and once, so that a server that is down is an error now.
    ensure_mounted(site, entry.path, MOUNT_SECONDS, *["--options=fg,retry=0"] * (entry.filesystem == "nfs"))


def _start_cache(site: Site, folder: str, volumes: Sequence[Volume]) -> None:
    changes, host = site.changes, site.changes.host
    points = mounts.points(host)
    volume = holder_of(folder, [*points, *(volume.mount for volume in volumes)])
    if volume not in points and not changes.dry_run:
        raise Refusal(f"the cache belongs on {volume}, which is not mounted: run the role local_storage first")
    changes.write(CACHE_CONF, _with_settings(changes.contents(CACHE_CONF), {"dir": folder, **CACHE_LIMITS}, " "))
    if host.exists(CACHE_DEFAULTS):
        changes.write(CACHE_DEFAULTS, _with_settings(changes.contents(CACHE_DEFAULTS), CACHE_START, "="))
    # At each boot too, since an ephemeral volume comes back empty.
    changes.write(CACHE_FOLDER_RULE, f"d {folder} 0700 root root -\n")
    if not host.exists(folder):
        changes.run(["systemd-tmpfiles", "--create", CACHE_FOLDER_RULE])
    enable_service(changes, "cachefilesd.service", start=False)
    if changes.is_newer(CACHE_CONF, than=CACHE_PID):
        changes.run(["systemctl", "restart", "cachefilesd.service"])
        if not changes.dry_run and not host.exists(CACHE_PID):
            raise ChangeError("cachefilesd did not start: read `journalctl -u cachefilesd`")


def _with_settings(text: str, settings: dict[str, str], sign: str) -> str:
    for name, value in settings.items():
        line = f"{name}{sign}{value}"
        text, count = re.subn(rf"(?m)^{name}\b.*", line.replace("\\", r"\\"), text)
        text = text if count else "".join(f"{each}\n" for each in (*text.splitlines(), line))
    return text
