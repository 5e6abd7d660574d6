"""The limit on locked memory, in the three places that tell of it."""

from __future__ import annotations

import re

from ..facts.machine import UNLIMITED
from ..values import integer

KINDS = ("soft", "hard")


def of_process(limits: str) -> int | None:
    """From /proc/PID/limits. The hard one, to which Slurm and Open MPI raise the soft one."""
    row = re.search(r"^Max locked memory +\S+ +(\S+)", limits, re.MULTILINE)
    return _bytes(row[1], 1) if row else None


def of_logins(conf: str) -> int | None:
    """From pam_limits' files, in their order: the last line for every user wins."""
    soft, hard = (_bytes(word, 1024) if word else None for word in (for_all(conf, "memlock", k) for k in KINDS))
    if soft is None or hard is None:  # the other one is the system's small default
        return None
    return min(soft, hard, key=lambda limit: (limit == UNLIMITED, limit))


def for_all(conf: str, item: str, kind: str) -> str | None:
    rows = re.findall(rf"^[ \t]*\*[ \t]+(?:-|{kind})[ \t]+{item}[ \t]+([\w-]+)", conf, re.MULTILINE)
    return rows[-1] if rows else None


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
