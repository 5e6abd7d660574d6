"""The acceptance tests' results, from what the role registered on each host."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils.fleet.pairs import Trial, next_pairs, with_trials
from ..module_utils.output.findings import Json


def pairs_of(hosts: Mapping[str, Json]) -> dict[str, str]:
    """Like is paired with like: the same number of rails, on the same kind of fabric."""
    groups: dict[tuple[int, str], list[str]] = {}
    for host, result in _results(hosts).items():
        ports = (hosts[host]["accept_result"]["ansible_facts"]["gpunode"]["network"] or {}).get("rdma_ports", ())
        rails = {rail["port"] for rail in result["rails"]}
        layers = [port["link_layer"] for port in ports if f"{port['device']}:{port['port']}" in rails]
        if layers:
            groups.setdefault((len(layers), layers[0]), []).append(host)
    return next_pairs(groups.values(), _trials(hosts))


def as_preflights(hosts: Mapping[str, Json]) -> dict[str, dict[str, Any]]:
    """The variables that a pre-flight with these results would have left, which is what the summary reads."""
    merged = dict(with_trials(_results(hosts), _trials(hosts)))
    variables: dict[str, dict[str, Any]] = {}
    for host, own in hosts.items():
        variables[host] = {name: own[name] for name in ("gpunode_failure", "accept_tools_result") if name in own}
        if host in merged and "gpunode_failure" not in own:
            objections = [merged[host]["verdict"]] * (merged[host]["verdict"] != "ready")
            variables[host]["preflight_result"] = {
                **own["accept_result"],
                "check": merged[host],
                "objections": objections,
            }
        elif own.get("accept_estimate", {}).get("unreachable"):
            variables[host]["preflight_result"] = own["accept_estimate"]
    return variables


def _results(hosts: Mapping[str, Json]) -> dict[str, Json]:
    return {
        host: own["accept_result"]["check"] for host, own in hosts.items() if "check" in own.get("accept_result", ())
    }


def _trials(hosts: Mapping[str, Json]) -> list[Trial]:
    return [Trial(host, **trial) for host, own in hosts.items() for trial in own.get("accept_trials", ())]
