"""Runs one dataset's or one checkpoint folder's copy, and keeps its outcome for the checks."""

from __future__ import annotations

import json
import os
from collections.abc import Callable

from ..errors import ChangeError, GpunodeError, InputError, Refusal
from ..facts.storage import Places
from ..facts.transfers import FORMAT, Outcome, outcome_file
from ..host.base import Gap
from ..host.changes import Changes
from ..host.live import LiveHost
from ..plans.shared import check_route, expected_points
from ..probes import mounts
from ..probes.transfers import outcome_of
from ..spec.model import Dataset, Job
from ..spec.parse import spec_from_text
from ..spec.schema import suggestion
from ..values import holder_of
from . import checkpoints, staging

KEPT = "/etc/gpunode/transfers.json"


def run(host: LiveHost, name: str, log: Callable[[str], object]) -> None:
    job, now = _job(host, name), int(host.identity().now)
    outcome = outcome_of(host, name)
    if outcome is None or outcome[:2] != (job.source, job.destination):
        outcome = _keep(host, name, Outcome(job.source, job.destination, began=now))
    try:
        job = _on_their_mounts(host, job)
        if isinstance(job, Dataset):
            if not host.names(job.destination):  # as on an ephemeral volume that came back blank
                outcome = _keep(host, name, outcome._replace(succeeded=None, error=None))
            summary, waiting = staging.stage(job, log), tuple[str, ...]()
        else:
            summary, waiting = checkpoints.sync(job, log)
    except (GpunodeError, Gap, OSError) as error:
        _keep(host, name, outcome._replace(error=str(error)))
        raise ChangeError(f"{name}: {error}") from None
    since = {file: outcome.waiting.get(file, now) for file in waiting}
    _keep(host, name, outcome._replace(succeeded=now, error=None, summary=summary, waiting=since))
    log(summary)


def _job(host: LiveHost, name: str) -> Job:
    jobs = {job.name: job for job in spec_from_text(host.text(KEPT) or "{}", KEPT).shared.jobs}
    if name not in jobs:
        raise InputError(f"{KEPT} has no {name!r}; {suggestion(name, jobs) if jobs else 'shared_storage writes it'}")
    job = jobs[name]
    if str(os.geteuid()) not in (job.user, host.run("id", "--user", str(job.user)).out.strip()):
        raise InputError(f"{name} is copied as the user {job.user}: run `systemctl start {job.unit}`")
    return job


def _keep(host: LiveHost, name: str, outcome: Outcome) -> Outcome:
    stored = {"format": FORMAT, **outcome._asdict()}
    del stored["age"]
    Changes(host, dry_run=False).write(outcome_file(name), json.dumps(stored, indent=2) + "\n")
    return outcome


def _on_their_mounts(host: LiveHost, job: Job) -> Job:
    """The job with its links followed. Each end must be on a filesystem that is mounted, and answers."""

    def reached(path: str) -> str:
        if not path.startswith("/"):
            return path
        _require_answer(host, path)
        resolved = host.resolve(path)  # which also wakes an automount
        if _require_answer(host, resolved) == "autofs":
            raise Refusal(f"the automounter has mounted nothing for {path}")
        return resolved

    job = job._replace(source=reached(job.source), destination=reached(job.destination))
    check_route(job, mounts.points(host))
    return job


def _require_answer(host: LiveHost, path: str) -> str:
    """Returns the type of the filesystem that the path is on."""
    places = Places(points=mounts.points(host), fstab=host.text("/etc/fstab") or "")
    point = holder_of(path, expected_points(places))
    if point not in places.points:
        raise Refusal(f"{point} is not mounted")
    if (usage := host.usage(point, remote=True)) and usage.problem:
        raise Refusal(f"{point} can't be used: {usage.problem}")
    return places.points[point]
