"""/etc/nccl.conf, from the host's own topology."""

from __future__ import annotations

from ..errors import Refusal
from ..facts.network import ETHERNET
from ..facts.node import Facts
from ..records import NamedTuple
from ..spec.model import Roce, Spec
from .rails import compute_ports
from .routing import default_interface, interface_in

BEGIN, END = "# BEGIN gpunode: this block is rewritten. The first line for a name wins.", "# END gpunode"
# For TCP alone. NCCL caps their product at 64.
SOCKET_TUNING = {"NCCL_SOCKET_NTHREADS": "4", "NCCL_NSOCKS_PERTHREAD": "4"}


class NcclPlan(NamedTuple):
    env: dict[str, str]
    reasons: tuple[str, ...]


def plan_nccl(facts: Facts, spec: Spec) -> NcclPlan:
    ports = compute_ports(facts, spec.nccl.hcas)
    # A leading = asks for exact names: plain mlx5_1 would take mlx5_10 too.
    env = {"NCCL_IB_HCA": "=" + ",".join(port.name for port in ports)} if ports else dict(SOCKET_TUNING)
    reasons = [f"{len(ports)} {ports[0].link_layer} compute ports" if ports else "no RDMA port, so TCP is tuned"]
    if any(port.link_layer == ETHERNET for port in ports):
        roce = spec.roce or Roce()
        env["NCCL_IB_TC"] = str(roce.tos)
        reasons.append(f"traffic class {roce.tos} marks RoCE with DSCP {roce.dscp}")
    routes, subnet = facts.network.routes if facts.network else (), spec.nccl.subnet
    interface = interface_in(routes, subnet) if subnet else default_interface(routes)
    if interface:
        env["NCCL_SOCKET_IFNAME"] = f"={interface}"
        reasons.append(
            f"ranks find each other over {interface}: "
            + (f"it is in {subnet}" if subnet else "it has the default route")
        )
    elif subnet:
        raise Refusal(f"nccl_subnet is {subnet}, and no interface of this host is in it")
    return NcclPlan({**env, **spec.nccl.env}, tuple(reasons))


def with_block(conf: str, env: dict[str, str]) -> str:
    """Puts the values at the top, in NCCL's syntax (no quotes, spaces or export), and keeps the site's own lines."""
    before, _, rest = conf.partition(f"{BEGIN}\n")
    _, ended, after = rest.partition(f"{END}\n")
    block = "".join(f"{line}\n" for line in (BEGIN, *(f"{name}={value}" for name, value in env.items()), END))
    return block + before + (after if ended else rest)


def values_in(conf: str) -> dict[str, str]:
    """As NCCL reads them: nothing is trimmed, and the first line for a name wins."""
    pairs = (line.partition("=") for line in reversed(conf.split("\n")) if not line.startswith("#"))
    return {name: value for name, found, value in pairs if found}
