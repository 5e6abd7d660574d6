"""Where checkpoints go. Nothing there is deleted, and no torn file gets its final name."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable

from ..host import process
from ..host.files import NANO, File, look_at
from ..spec.model import Checkpoints

SECONDS = 86400.0
# A copy of someone else's file must not lend its new owner's rights.
RSYNC_OPTIONS = ("--links", "--perms", "--times", "--chmod=Du+rwx,Fug-s", "--timeout=1800")


def _below(folder: str, name: str) -> str:
    """To rclone, remote:name and remote:/name can be different places."""
    return f"{folder}{name}" if folder.endswith((":", "/")) else f"{folder}/{name}"


class FarEnd:
    def __init__(self, job: Checkpoints, problems: list[object]) -> None:
        self.job, self.problems = job, problems
        # This host's own, since nodes may share a destination.
        self.incoming = _below(job.destination, f".gpunode-incoming-{os.uname().nodename}-{job.name}")

    def may_lack(self, file: File) -> bool:
        raise NotImplementedError

    def receive(self, files: list[File], is_finished: Callable[[File], bool]) -> list[File]:
        """Returns those that are there now. One that changed while it was read goes no further than `incoming`."""
        raise NotImplementedError

    def _run(self, argv: list[str], list_flag: str, names: str) -> bool:
        with tempfile.NamedTemporaryFile(prefix="gpunode-") as listing:
            listing.write(os.fsencode(names))
            listing.flush()
            ran = process.run([argv[0], f"{list_flag}={listing.name}", *argv[1:]], SECONDS)
        if not ran.ok:
            self.problems.append(f"{argv[0]} failed: {ran.complaint}")
        return ran.ok


class Folder(FarEnd):
    def may_lack(self, file: File) -> bool:
        return not self._has(self.job.destination, file)

    def receive(self, files: list[File], is_finished: Callable[[File], bool]) -> list[File]:
        shutil.rmtree(self.incoming, ignore_errors=True)
        os.makedirs(self.incoming, mode=0o700)
        options = [*RSYNC_OPTIONS, "--ignore-missing-args", "--from0", f"--bwlimit={(self.job.bandwidth or 0) // 1024}"]
        # Without the ./ a name that starts with # or ; would be read as a comment.
        names = "\0".join(f"./{file.name}" for file in files)
        self._run(["rsync", *options, f"{self.job.source}/", f"{self.incoming}/"], "--files-from", names)
        whole = [file for file in files if is_finished(file) and self._has(self.incoming, file) and self._publish(file)]
        shutil.rmtree(self.incoming)
        return whole

    def _has(self, folder: str, file: File) -> bool:
        copy = look_at(folder, file.name)
        if copy is None or copy.is_link != file.is_link:
            return False
        if file.is_link:
            return os.readlink(f"{folder}/{file.name}") == os.readlink(f"{self.job.source}/{file.name}")
        # Servers keep times to the second, to 100 ns, or whole.
        precision = 1000 if copy.modified_ns % NANO else NANO
        return (copy.size, copy.modified_ns // precision) == (file.size, file.modified_ns // precision)

    def _publish(self, file: File) -> bool:
        parts = file.name.split("/")
        try:
            for depth in range(1, len(parts)):
                self._make_folder("/".join(parts[:depth]))
            if not file.is_link:
                with open(f"{self.incoming}/{file.name}", "rb") as copy:
                    os.fsync(copy.fileno())
            self._give_to_owner(self.incoming, file.name)
            self._make_way(file.name, for_folder=False)
            os.replace(f"{self.incoming}/{file.name}", f"{self.job.destination}/{file.name}")
        except OSError as error:
            self.problems.append(error)
            return False
        return True

    def _make_folder(self, name: str) -> None:
        self._make_way(name, for_folder=True)
        with contextlib.suppress(FileExistsError):
            os.mkdir(f"{self.job.destination}/{name}", os.stat(f"{self.incoming}/{name}").st_mode & 0o777)
            self._give_to_owner(self.job.destination, name)

    def _make_way(self, name: str, for_folder: bool) -> None:
        """`best` may have been a link and now be a folder. Written through, it would overwrite another checkpoint."""
        path = f"{self.job.destination}/{name}"
        with contextlib.suppress(FileNotFoundError):
            if stat.S_ISDIR(os.lstat(path).st_mode) != for_folder:
                os.rename(path, f"{path}.replaced-{time.time_ns()}")

    def _give_to_owner(self, folder: str, name: str) -> None:
        """Only root can, and only on a server that trusts it."""
        with contextlib.suppress(OSError):
            original = os.lstat(f"{self.job.source}/{name}")
            os.lchown(f"{folder}/{name}", original.st_uid, original.st_gid)


class Remote(FarEnd):
    def may_lack(self, file: File) -> bool:
        """An object store has no links, and rclone itself finds what it already has."""
        return not file.is_link

    def receive(self, files: list[File], is_finished: Callable[[File], bool]) -> list[File]:
        job = self.job
        self.problems += [f"rclone can't be given the name {file.name!r}" for file in files if "\n" in file.name]
        files = [file for file in files if "\n" not in file.name]
        # An object appears only when it is whole, and rclone gives up on a file that changes while it is read.
        if self._is_object_store:
            return files if self._rclone(files, "copy", job.source, job.destination) else []
        if not self._rclone(files, "copy", job.source, self.incoming, f"--compare-dest={job.destination}"):
            return []
        whole = list(filter(is_finished, files))
        arrived = self._ask("lsf", "--recursive", "--files-only", self.incoming).split("\n")
        # One by one: rclone moves no folder into its own parent.
        ends = ((f"{self.incoming}/{it.name}", _below(job.destination, it.name)) for it in whole if it.name in arrived)
        moves = [process.run([*self._command(), "moveto", *pair], SECONDS) for pair in ends]
        self.problems += [f"rclone failed: {ran.complaint}" for ran in moves if not ran.ok]
        self._ask("purge", self.incoming)
        return whole if all(ran.ok for ran in moves) else []

    @functools.cached_property
    def _is_object_store(self) -> bool:
        return '"BucketBased": true' in self._ask("backend", "features", self.job.destination)

    def _ask(self, *arguments: str) -> str:
        return process.run([*self._command(), *arguments], SECONDS).out

    def _rclone(self, files: list[File], *arguments: str) -> bool:
        limit = [f"--bwlimit={self.job.bandwidth}b"] * bool(self.job.bandwidth)
        argv = [*self._command(), *arguments, "--no-traverse", "--retries=1", *limit]
        return self._run(argv, "--files-from-raw", "".join(f"{file.name}\n" for file in files))

    def _command(self) -> list[str]:
        return ["rclone", *[f"--config={self.job.rclone_config}"] * bool(self.job.rclone_config)]
