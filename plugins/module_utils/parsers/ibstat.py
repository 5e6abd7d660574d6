"""The output of `ibstat`."""

from __future__ import annotations

import re

from ..facts.network import RdmaPort
from ..values import assignments, leading_number

ADAPTER = re.compile(r"^ *CA '([\w.-]{1,64})' *$", re.MULTILINE)
PORT = re.compile(r"^ *Port ([0-9]{1,3}): *$", re.MULTILINE)
STATES = {"Initializing": "INIT"}  # otherwise sysfs has the same word in capitals


def parse(text: str) -> tuple[tuple[RdmaPort, ...], bool] | None:
    """With whether it is whole."""
    _, *adapters = ADAPTER.split(text)
    ports, whole = [], True
    for device, body in zip(adapters[::2], adapters[1::2]):
        about, *parts = PORT.split(body)
        card = assignments(about, ":")
        whole &= len(parts) // 2 >= (leading_number(card.get("Number of ports")) or 1)
        for number, fields in zip(parts[::2], (assignments(part, ":") for part in parts[1::2])):
            # The link layer is a port's last line, and without it there is no telling what the port is for.
            if "Link layer" not in fields:
                whole = False
                continue
            state = fields.get("State")
            port = RdmaPort(
                device, int(number), fields["Link layer"], None, card.get("CA type"), card.get("Firmware version")
            )
            ports.append(
                port._replace(
                    state=state and STATES.get(state, state.upper()),
                    physical_state=fields.get("Physical state"),
                    rate_gbps=leading_number(fields.get("Rate")),
                )
            )
    return (tuple(sorted(ports, key=lambda port: (len(port.device), port.device))), whole) if adapters else None
