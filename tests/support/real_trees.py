"""Unpacks captures of real machines into trees that the engine can read. Nothing of them is kept."""

import re
import subprocess
import tarfile


def unpack(archive, folder):
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="tar")
    return folder if (folder / "sys").exists() else next(folder.iterdir())


def hex_dumps(text):
    """The config space of each function in the output of `lspci -xxxx`."""
    dumps = {}
    for line in text.splitlines():
        if heading := re.match(r"(\w{4}:)?(\w\w:\w\w\.\w) ", line):
            dump = dumps[(heading[1] or "0000:") + heading[2]] = bytearray()
        elif row := re.fullmatch(r"\w{2,3}:((?: \w\w){16})\s*", line):
            dump += bytes.fromhex(row[1])
    return dumps


def decoded_by(lspci, *options):
    """lspci's own account of each function."""
    text = subprocess.run([lspci, "-Dnvvv", *map(str, options)], capture_output=True, text=True, check=True).stdout
    return {block.split()[0]: block for block in text.strip().split("\n\n")}


def link_in(block):
    """Width and speed now, then at most."""
    now = re.search(r"LnkSta:\sSpeed ([\d.]+)GT/s.*?Width x(\d+)", block)
    most = re.search(r"LnkCap:.*Speed ([\d.]+)GT/s, Width x(\d+)", block)
    return (int(now[2]) or None, float(now[1]), int(most[2]), float(most[1])) if now else (None,) * 4
