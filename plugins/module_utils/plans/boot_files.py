"""A volume's line in fstab and in mdadm.conf. Every other line is the user's, and stays as it is."""

from __future__ import annotations

import posixpath
import re

from ..spec.model import Volume

MARK = "x-gpunode.volume"  # mount ignores options that start with x-
# A missing array must not stop the boot, nor hold it up for long.
BOOT_OPTIONS = ("nofail", "x-systemd.device-timeout=60s")


def foreign_source(fstab: str, volume: Volume) -> str | None:
    """What a line of the user's own mounts at the volume's mount point."""
    lines = (fields for line in fstab.split("\n") if (fields := _fields_at(line, volume.mount)))
    return next((fields[0] for fields in lines if MARK not in " ".join(fields[3:4])), None)


def with_volume(fstab: str, volume: Volume, uuid: str) -> str:
    if foreign_source(fstab, volume):
        return fstab
    options = ",".join((*volume.mount_options, *BOOT_OPTIONS, f"{MARK}={volume.name}"))
    passes = "0 2" if volume.filesystem == "ext4" else "0 0"
    entry = f"UUID={uuid} {_escape(volume.mount)} {volume.filesystem} {options} {passes}"
    lines = fstab.removesuffix("\n").split("\n") if fstab else []
    index = next((index for index, line in enumerate(lines) if _fields_at(line, volume.mount)), len(lines))
    lines[index : index + 1] = [entry]
    return "\n".join(lines) + "\n"


def with_array(conf: str, name: str, uuid: str) -> str:
    digits = uuid.replace("-", "")
    identity = "UUID=" + ":".join(digits[start : start + 8] for start in range(0, 32, 8))
    lines = conf.removesuffix("\n").split("\n") if conf else []
    if any(identity.lower() in line.partition("#")[0].lower() for line in lines):
        return conf
    # mdadm assembles nothing from a file that names one device twice.
    lines = [f"# {line}" if line.split()[:2] == ["ARRAY", f"/dev/md/{name}"] else line for line in lines]
    return "\n".join([*lines, f"ARRAY /dev/md/{name} metadata=1.2 {identity}"]) + "\n"


def _fields_at(line: str, mount: str) -> list[str]:
    fields = line.split()
    is_entry = len(fields) >= 2 and not fields[0].startswith("#")
    return fields if is_entry and posixpath.normpath(fields[1]) == _escape(mount) else []


def _escape(path: str) -> str:
    return re.sub(r"[ \\]", lambda match: f"\\{ord(match[0]):03o}", path)
