"""A function's 4 KiB of config space, as the PCI Express specification lays it out."""

from __future__ import annotations

from struct import pack_into

EXPRESS = 0x60
PORT_TYPES = {"endpoint": 0, "root": 4, "upstream": 5, "downstream": 6}


def config_space(function) -> bytes:
    if function.gone:
        return b"\xff" * 4096
    space = bytearray(4096)
    vendor, device = (int(part, 16) for part in function.ids.split(":"))
    pack_into("<HHHHI", space, 0, vendor, device, 0x0006, 0x0010, int(function.pci_class, 16) << 16 | 0xA1)
    space[0x0E] = (function.kind != "endpoint") | 0x80 * bool(function.functions)
    if function.kind != "endpoint":
        space[0x18:0x1B] = int(function.address[5:7], 16), *function.buses
    for bar in function.bars:
        pack_into("<Q" if bar.wide else "<I", space, 0x10 + 4 * bar.number, bar.start | 0xC * bar.wide)
    space[0x34] = 0x40
    pack_into("<BBH", space, 0x40, 0x01, EXPRESS, 3)  # power management
    _express(space, function)
    _extended(space, function)
    return bytes(space)


def _express(space, function):
    gen, width = function.link()
    pack_into("<BBH", space, EXPRESS, 0x10, 0, 2 | PORT_TYPES[function.kind] << 4)
    pack_into(
        "<IHH",
        space,
        EXPRESS + 0x0C,
        function.max_gen | function.max_width << 4 | 2 << 10,
        function.aspm,
        gen | width << 4,
    )
    pack_into("<IH", space, EXPRESS + 0x2C, (1 << function.max_gen) - 1 << 1, function.max_gen)


def _extended(space, function):
    capabilities = [(0x01, b"")]  # advanced error reporting
    if function.kind in ("root", "downstream"):
        capabilities.append((0x0D, bytes([0x5F, 0, 0x1D * function.acs_redirect, 0])))
    for bar in function.bars:
        if bar.max_size:
            sizes = (bar.max_size >> 19) - 64  # each power of two from 64 MiB up
            control = bar.number | 1 << 5 | (bar.size >> 20).bit_length() - 1 << 8
            capabilities.append((0x15, (sizes << 4).to_bytes(4, "little") + control.to_bytes(4, "little")))
    for index, (identity, body) in enumerate(capabilities, 1):
        following = 0x100 * (index + 1) if index < len(capabilities) else 0
        pack_into(f"<I{len(body)}s", space, 0x100 * index, identity | 1 << 16 | following << 20, body)
