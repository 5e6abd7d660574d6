"""perftest on each rail: against a peer that serves, or else looped back through the NIC."""

from __future__ import annotations

import functools
import time
from collections.abc import Iterator, Sequence

from ..checks import port_errors
from ..checks.acceptance import Speed
from ..checks.fabric import CABLE, rails
from ..checks.model import SKIP, Finding, Inapplicable, errored, failed, need, passed, warned
from ..facts.network import ETHERNET, Counters, RdmaPort
from ..host.children import Child, family
from ..knowledge.speeds import RDMA_LATENCY, RDMA_SHARE
from ..parsers import perftest
from ..probes import counters
from .bench import Bench, Unmeasured

FIRST_TCP_PORT, FULL_MTU = 18600, 4096
BANDWIDTH, LATENCY = "ib_write_bw", "ib_write_lat"
PATIENCE_SECONDS = 30  # for the other end to listen


def _rails(bench: Bench) -> list[RdmaPort]:
    ports = rails(bench.facts, bench.spec)
    if not ports:
        raise Inapplicable("there is no compute port")
    return ports


def _length(bench: Bench) -> int:
    return max(3, bench.step // 2)


def seconds(bench: Bench) -> float:
    return (_length(bench) + 3) * len(_rails(bench))


def _command(bench: Bench, tool: str, number: int, port: RdmaPort) -> list[str]:
    """The same at both ends, whose rails are matched by their numbers."""
    argv = [
        bench.tool(tool),
        "-d",
        port.device,
        "-i",
        str(port.port),
        "-F",
        "-p",
        str(FIRST_TCP_PORT + 2 * number + (tool == LATENCY)),
    ]
    if port.link_layer == ETHERNET:
        roce = bench.spec.roce or (bench.facts.roce and bench.facts.roce.kept)
        argv += ["-x", str(port.gid_index or 0), *([f"--tclass={roce.tos}"] if roce else ())]
    return argv + (
        ["-n", "1000"] if tool == LATENCY else ["-s", "65536", "-q", "2", "-D", str(_length(bench)), "--report_gbits"]
    )


def serve(bench: Bench) -> None:
    """Keeps a server of each kind on each rail, until the deadline or a signal."""
    ports = [(number, port) for number, port in enumerate(_rails(bench)) if port.state == "ACTIVE"]
    commands = [_command(bench, tool, number, port) for number, port in ports for tool in (BANDWIDTH, LATENCY)]
    with family() as children:
        children.extend(Child(argv, bench.log_of("servers"), {}) for argv in commands)
        while time.monotonic() < bench.ends:
            time.sleep(0.5)
            for place, child in enumerate(children):
                if child.status is not None:
                    children[place] = Child(commands[place], bench.log_of("servers"), {})
                    child.collect()


def run(bench: Bench) -> Iterator[Finding]:
    ports, network = _rails(bench), need(bench.facts.network, "network")
    bench.tool(BANDWIDTH)
    before = counters.read(bench.host, network)
    for number, port in enumerate(ports):
        name = f"pair rail {number}" if bench.options.peer else f"{port.name} loopback"
        if port.state != "ACTIVE":
            yield failed(f"{name} bandwidth", str(port.state).lower(), "active", f"{port.name} is not active", CABLE)
        else:
            yield from _rail(bench, name, number, port)
    after = counters.read(bench.host, network)
    grown = bench.facts._replace(counters=Counters(after.ports, before.ports, after.uptime - before.uptime))
    yield from (finding for finding in port_errors.errors.judge(grown, bench.spec) if finding.status != SKIP)


class _Broken(Exception):
    """The two ends met, and RDMA between them failed."""


def _rail(bench: Bench, name: str, number: int, port: RdmaPort) -> Iterator[Finding]:
    runs: list[perftest.Run] = []

    def measure() -> list[Speed]:
        runs[:] = (
            _exchange(bench, f"{name} {tool}", _command(bench, tool, number, port)) for tool in (BANDWIDTH, LATENCY)
        )
        rate = port.rate_gbps or 0
        why = f"{RDMA_SHARE:.0%} of {port.name}'s {rate:g} Gb/s"
        return [
            Speed(f"{name} bandwidth", runs[0].value, "Gb/s", rate * RDMA_SHARE, why, CABLE),
            Speed(
                f"{name} latency",
                runs[1].value,
                "us",
                RDMA_LATENCY,
                "a path through three switches",
                CABLE,
                advice=True,
            ),
        ]

    try:
        yield from bench.judged(measure)
    except _Broken as error:
        yield failed(f"{name} bandwidth", "no traffic", "RDMA", f"{port.name} carried no RDMA: {error}", CABLE)
        return
    if (mtu := runs[0].mtu) and mtu < FULL_MTU:
        yield warned(f"{name} MTU", str(mtu), str(FULL_MTU), f"RDMA ran with an MTU of {mtu}", "Raise it at both ends.")
    elif mtu:
        yield passed(f"{name} MTU", str(mtu))
    if bench.options.peer and port.link_layer == ETHERNET and port.mtu and runs[0].remote:
        yield _ping(bench, f"{name} ping", port, port.mtu, runs[0].remote)


def _exchange(bench: Bench, label: str, argv: Sequence[str]) -> perftest.Run:
    attempt = functools.partial(
        bench.run, label, [*argv, bench.options.peer or "127.0.0.1"], seconds=_length(bench) + 120
    )
    with family() as servers:
        if not bench.options.peer:
            servers.append(Child(argv, bench.log_of(f"{label} server"), {}))
        patience = time.monotonic() + PATIENCE_SECONDS
        while "Couldn't connect" in (ran := attempt()).out and time.monotonic() < patience:
            time.sleep(1)
    result = perftest.parse(ran.out)
    if ran.ok and result:
        return result
    if "Couldn't connect" in ran.out and bench.options.peer:
        raise Unmeasured(f"{bench.options.peer} does not serve this rail", "Run `gpunode accept rdma --serve` there.")
    if "remote address" in ran.out:
        raise _Broken(ran.complaint)
    raise bench.unreadable(label, ran)


def _ping(bench: Bench, subject: str, port: RdmaPort, mtu: int, address: str) -> Finding:
    if not bench.find("ping"):
        return errored(subject, "ping is not installed", "Install iputils' ping.")
    size = mtu - (48 if ":" in address else 28)  # less the headers of IP and ICMP
    argv = ["ping", "-M", "do", "-c", "3", "-i", "0.2", "-W", "2", "-s", str(size), "-I", str(port.address), address]
    if bench.run(subject, argv, seconds=30).ok:
        return passed(subject, f"{mtu} bytes")
    message = f"a packet of {mtu} bytes does not get through whole"
    return failed(
        subject, "lost", f"{mtu} bytes", message, "Raise the MTU on the switches between, and at the other end."
    )
