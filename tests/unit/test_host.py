"""Deadlines, and changes to files."""

import os
import signal
import threading

import pytest

from plugins.module_utils.errors import ChangeError
from plugins.module_utils.host import process
from plugins.module_utils.host.changes import Changes
from plugins.module_utils.host.live import LiveHost
from plugins.module_utils.probes import gather
from plugins.module_utils.probes.threads import side_by_side
from support.deadlines import AMPLE_SECONDS, clock_that_jumps


def test_a_tool_that_ignores_signals_or_never_stops_printing_is_given_up_on(monkeypatch, tmp_path):
    hung = tmp_path / "hung"
    monkeypatch.setattr(process, "time", clock_that_jumps(once=hung.exists))
    script = f"trap '' TERM INT; echo so far; : >{hung}; sleep 900"
    assert process.run(["sh", "-c", script], AMPLE_SECONDS)[:2] == (None, "so far\n")
    assert process.run(["yes"], 60).problem == "too much output"
    assert process.run(["no-such-tool"], 1).problem == "missing"


def test_a_tool_has_ended_even_if_its_daemon_keeps_the_pipes(tmp_path):
    ran = process.run(["sh", "-c", f"sleep 900 & echo $! >{tmp_path}/pid; echo $LC_ALL; echo bad >&2; exit 3"], 120)
    assert ran == (3, "C\n", "bad\n", None)
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)


def test_a_tool_gets_its_own_session_from_a_python_that_cannot_start_one(monkeypatch):
    posix_spawn = os.posix_spawn

    def as_in_conda(*arguments, setsid=False, **options):
        if setsid:
            raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
        return posix_spawn(*arguments, **options)

    monkeypatch.setattr(os, "posix_spawn", as_in_conda)
    tool = process.StartedTool(["sh", "-c", "cut -d ' ' -f 6 /proc/$$/stat; exit 3"], AMPLE_SECONDS)
    assert tool.wait() == (3, f"{tool.pid}\n", "", None)


def test_a_probe_that_hangs_or_crashes_leaves_a_gap_and_the_rest_go_on(monkeypatch):
    release = threading.Event()
    monkeypatch.setitem(gather.PROBES, "pci", lambda host: release.wait())
    monkeypatch.setitem(gather.PROBES, "cpu", lambda host: 1 / 0)
    facts = gather.gather(LiveHost(), ["pci", "cpu", "memory"], seconds=4)
    release.set()
    assert (facts.pci, facts.cpu, set(facts.gaps)) == (None, None, {"pci", "cpu"})
    assert facts.memory.total > 0


def test_a_rewrite_keeps_the_mode_the_link_and_foreign_bytes(tmp_path):
    (tmp_path / "real").write_bytes(b"# caf\xe9\n")
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "fstab").symlink_to("real")
    for dry_run, expected in ((True, b"# caf\xe9\n"), (False, b"# caf\xe9\nnew\n")):
        changes = Changes(LiveHost(str(tmp_path)), dry_run)
        assert changes.write("/fstab", changes.contents("/fstab") + "new\n")
        assert not changes.write("/fstab", changes.contents("/fstab"))
        assert ((tmp_path / "real").read_bytes(), changes.done) == (expected, ["write /fstab"])
    assert ((tmp_path / "real").stat().st_mode & 0o777, sorted(os.listdir(tmp_path))) == (0o640, ["fstab", "real"])


def test_a_file_that_cannot_be_read_is_not_taken_for_empty(tmp_path):
    (tmp_path / "fstab").mkdir()
    with pytest.raises(ChangeError, match="can't be read"):
        Changes(LiveHost(str(tmp_path)), False).write("/fstab", "new")


def test_brief_tasks_that_hang_cost_no_other_its_result():
    last_has_run = threading.Event()

    def hang():
        return last_has_run.wait(AMPLE_SECONDS / 10)

    tasks = {"first": hang, "second": lambda: 2, "third": hang, "fourth": last_has_run.set}
    results = side_by_side(tasks, AMPLE_SECONDS, brief=tasks)
    assert results == {"first": True, "second": 2, "third": True, "fourth": None}
