"""Runs QEMU with GPUs that are only config space, served through its x-pci-proxy-dev.

Usage: python -m lab.emulated_gpu WIDTH,WIDTH -- qemu-system-x86_64 ...   One H100 for each width, on port gpuN.
"""

from __future__ import annotations

import contextlib
import os
import socket
import struct
import subprocess
import sys
import threading

from .config_space import config_space
from .machines import h100

SYNC_MEMORY, REPLY, CONFIG_WRITE, CONFIG_READ, SET_INTERRUPT = 0, 1, 2, 3, 6


class Device:
    def __init__(self, gpu):
        self.space = bytearray(config_space(gpu))
        self.writable = bytearray(len(self.space))
        struct.pack_into("<H", self.writable, 4, 0x0546)  # the command register
        for bar in gpu.bars:
            # Firmware learns a BAR's size from the bits that won't take a one.
            struct.pack_into("<q", self.writable, 0x10 + 4 * bar.number, -bar.size)

    def answer(self, command, body):
        if command not in (CONFIG_READ, CONFIG_WRITE):
            return 0
        offset, value, length = struct.unpack_from("<IIi", body)
        if command == CONFIG_WRITE:
            for at, byte in enumerate(value.to_bytes(4, "little")[:length], offset):
                self.space[at] = self.space[at] & ~self.writable[at] | byte & self.writable[at]
        return int.from_bytes(self.space[offset : offset + length], "little")

    def serve(self, channel):
        with contextlib.suppress(EOFError, OSError):
            while True:
                command, size = struct.unpack("<i4xQ", _receive(channel, 16))
                body = _receive(channel, size)
                if command not in (SYNC_MEMORY, SET_INTERRUPT):
                    channel.sendall(struct.pack("<i4xQQ", REPLY, 8, self.answer(command, body)))


def _receive(channel, size):
    data = b""
    while len(data) < size:
        chunk, descriptors, _, _ = socket.recv_fds(channel, size - len(data), 16)
        for descriptor in descriptors:
            os.close(descriptor)
        if not chunk:
            raise EOFError
        data += chunk
    return data


def main(widths, _, *qemu):
    argv, theirs = list(qemu), []
    for index, width in enumerate(widths.split(",")):
        gpu = h100()
        gpu.width = int(width)
        ours, other = socket.socketpair()
        threading.Thread(target=Device(gpu).serve, args=(ours,), daemon=True).start()
        theirs.append(other)
        argv += ["-device", f"x-pci-proxy-dev,id=h100-{index},fd={other.fileno()},bus=gpu{index}"]
    return subprocess.run(argv, pass_fds=[end.fileno() for end in theirs], check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
