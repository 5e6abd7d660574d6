"""gpunode check"""

from __future__ import annotations

import os
import sys

from ..checks.judge import NOT_READY, READY, UNDECIDED, judge
from ..checks.registry import select
from ..errors import InputError
from ..host.live import LiveHost
from ..output import findings, machine_formats
from .options import machine_of, parser_for, show, show_json

EXIT_STATUS = {READY: 0, NOT_READY: 1, UNDECIDED: 3}


def main(arguments: list[str]) -> int:
    parser = parser_for("check", "Judges whether a machine is ready for training. It changes nothing on it.")
    parser.add_argument("--only", metavar="ID", nargs="+", action="extend", help="check ids, families or globs")
    parser.add_argument("--format", choices=("text", "json", "prometheus", "junit"), default="text")
    parser.add_argument("--idle", action="store_true", help="the GPUs should be idle: fail on leftover processes")
    parser.add_argument("--record", action="store_true", help="keep readings, for later checks to compare with")
    parser.add_argument("-v", "--verbose", action="store_true", help="show passes and skips too")
    options = parser.parse_args(arguments)
    checks = select(pattern for word in options.only or ["*"] for pattern in word.split(","))
    if options.record and options.files:
        raise InputError("--record keeps this machine's readings, so it does not go with --from")
    facts, spec, host, now = machine_of(options)
    if options.idle:
        spec = spec._replace(expect=spec.expect._replace(idle=True))
    result = judge(facts, spec, now, checks).as_json()
    if options.record and isinstance(host, LiveHost):
        from .record import record

        record(host, facts)
    if options.format == "json":
        show_json(result)
    elif options.format == "prometheus":
        show(machine_formats.prometheus(result))
    elif options.format == "junit":
        show(machine_formats.junit([result]))
    else:
        show(findings.render(result, options.verbose, colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR")))
    return EXIT_STATUS[result["verdict"]]
