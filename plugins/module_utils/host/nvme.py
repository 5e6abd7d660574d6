"""Asks an NVMe controller for its health, as nvme-cli would, so that no tool need be installed or started."""

from __future__ import annotations

import array
import fcntl
import os
import struct

ADMIN_COMMAND = 0xC0484E41  # NVME_IOCTL_ADMIN_CMD
GET_LOG_PAGE, IDENTIFY = 0x02, 0x06
# Log 2, of 128 words. Bit 15 leaves a pending event for whoever waits for it.
HEALTH_LOG = 0x02 | 1 << 15 | 127 << 16
CONTROLLER, ALL_NAMESPACES = 1, 0xFFFFFFFF
WARNING_TEMPERATURE = slice(266, 268)


def health(device: str) -> bytes | None:
    """The SMART log's 512 bytes, and after them the two of the drive's own temperature limit."""
    try:
        controller = os.open(device, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        log = _ask(controller, GET_LOG_PAGE, ALL_NAMESPACES, HEALTH_LOG, 512)
        return log + _ask(controller, IDENTIFY, 0, CONTROLLER, 4096)[WARNING_TEMPERATURE]
    except OSError:
        return None
    finally:
        os.close(controller)


def _ask(controller: int, opcode: int, namespace: int, word_10: int, length: int) -> bytes:
    answer = array.array("B", bytes(length))
    # struct nvme_admin_cmd. Its timeout stays the kernel's, since running out of it resets the drive.
    command = bytearray(struct.pack("=B3xI16xQ4xII28x", opcode, namespace, answer.buffer_info()[0], length, word_10))
    if status := fcntl.ioctl(controller, ADMIN_COMMAND, command):
        raise OSError(f"NVMe status {status:#x}")
    return answer.tobytes()
