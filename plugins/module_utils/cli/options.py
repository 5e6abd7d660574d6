"""The options that say which machine to read, and against which spec."""

from __future__ import annotations

import argparse
import json
import os
import sys
from typing import Any, NamedTuple

from ..checks.registry import validate
from ..errors import InputError
from ..facts.node import Facts
from ..host.live import DEFAULT_DEADLINE, LiveHost
from ..probes.gather import gather
from ..spec.model import SPEC_FILE, Spec
from ..spec.parse import spec_from_text


class Machine(NamedTuple):
    facts: Facts
    host: LiveHost


def parser_for(command: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"gpunode {command}", description=description, allow_abbrev=False)
    parser.add_argument(
        "--root", metavar="DIR", default="/", help="read the files under DIR; tools still come from PATH"
    )
    parser.add_argument("--spec", metavar="FILE", help=f"instead of {SPEC_FILE}")
    parser.add_argument(
        "--deadline",
        metavar="SECONDS",
        type=_seconds,
        default=DEFAULT_DEADLINE,
        help="for all probes together (%(default)g)",
    )
    return parser


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) <= 3600:
        raise argparse.ArgumentTypeError(f"must be a number above 0 and up to 3600, not {text!r}")
    return float(text)


def live_host(options: argparse.Namespace) -> LiveHost:
    if not any(os.path.isdir(os.path.join(options.root, folder)) for folder in ("sys", "proc")):
        raise InputError(f"{options.root} has neither sys nor proc, so it is not the root of a Linux machine")
    return LiveHost.within(options.deadline, options.root)


def machine_of(options: argparse.Namespace) -> Machine:
    host = live_host(options)
    return Machine(gather(host, seconds=options.deadline), host)


def spec_of(options: argparse.Namespace) -> Spec:
    path = options.spec or options.root.rstrip("/") + SPEC_FILE
    try:
        with open(path, "rb") as file:
            data = file.read(1 << 20)
    except OSError as error:
        if options.spec is None and isinstance(error, FileNotFoundError):
            return Spec()
        raise InputError(f"{path}: {error.strerror}") from None
    return validate(spec_from_text(data.decode(json.detect_encoding(data), errors="replace"), path))


def show(text: str) -> None:
    """Whatever the locale can't spell is escaped, never fatal."""
    encoding = sys.stdout.encoding or "ascii"
    print(text.encode(encoding, errors="backslashreplace").decode(encoding))


def show_json(data: Any) -> None:
    print(json.dumps(data, indent=2))
