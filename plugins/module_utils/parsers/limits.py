"""The limit on locked memory, in the three places that tell of it."""

from __future__ import annotations

import re

from ..facts.machine import UNLIMITED
from ..values import integer


def of_process(limits: str) -> int | None:
    """From /proc/PID/limits. The hard one, to which Slurm and Open MPI raise the soft one."""
    row = re.search(r"^Max locked memory +\S+ +(\S+)", limits, re.MULTILINE)
    return _bytes(row[1], 1) if row else None


def of_logins(conf: str) -> int | None:
    """From pam_limits' files, in their order: the last line for every user wins."""
    rows = re.findall(r"^[ \t]*\*[ \t]+(?:-|soft)[ \t]+memlock[ \t]+([\w-]+)", conf, re.MULTILINE)
    return _bytes(rows[-1], 1024) if rows else None


def slurm_propagates(conf: str) -> bool:
    """Whether slurm.conf lets a job take the limit of the host that submitted it, as it does by default."""
    lists = dict(re.findall(r"^[ \t]*PROPAGATERESOURCELIMITS(EXCEPT)?[ \t]*=[ \t]*(\S+)", conf.upper(), re.MULTILINE))
    names_it = {kind: bool({"MEMLOCK", "ALL"} & set(names.split(","))) for kind, names in lists.items()}
    return not names_it["EXCEPT"] if "EXCEPT" in names_it else names_it.get("", True)


def _bytes(word: str, unit: int) -> int | None:
    if word in ("unlimited", "infinity", "-1"):
        return UNLIMITED
    number = integer(word)
    return None if number is None else number * unit
