"""Staging and the checkpoints' copies, with the real rsync and rclone. tests/guest has them over NFS."""

import mmap
import os
import shutil
import time

import pytest

from plugins.module_utils.apply import checkpoints, staging
from plugins.module_utils.errors import ChangeError, Refusal
from plugins.module_utils.host import process
from plugins.module_utils.spec.model import Checkpoints, Dataset

ODD_NAMES = ("#1", ";2", "-x", "a b", "é*[", "line\nbreak", "deep/er/.metadata")


@pytest.fixture(autouse=True)
def tools():
    for tool in ("rsync", "rclone"):
        shutil.which(tool) or pytest.skip(f"{tool} is not installed")


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def files(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(params=["rsync", "rclone"])
def sync(request, tmp_path):
    (tmp_path / "rclone.conf").write_text(f"[store]\ntype = alias\nremote = {tmp_path}\n")
    destination = str(tmp_path / "far") if request.param == "rsync" else "store:far"
    job = Checkpoints("runs", str(tmp_path / "near"), destination, settled=0, rclone_config=f"{tmp_path}/rclone.conf")
    return lambda **changes: checkpoints.sync(job._replace(**changes), print)


def test_finished_files_are_copied_whatever_their_names_and_nothing_is_deleted(sync, tmp_path):
    names = [name for name in ODD_NAMES if "\n" not in name]
    fill(tmp_path / "near", *names, "model.tmp")
    fill(tmp_path / "far", "earlier")
    sync(bandwidth=10**8)
    shutil.rmtree(tmp_path / "near/deep")
    sync()
    assert files(tmp_path / "far") == {name: name for name in (*names, "earlier")}


def test_a_file_that_is_young_or_open_or_mapped_for_writing_waits(sync, tmp_path):
    near = tmp_path / "near"
    fill(near, "open", "mapped", "read")
    os.utime(near / "read", (0, 0))
    assert sync(settled=60).summary.endswith("3 not finished yet"), "an old date, as cp -p leaves it, is not enough"
    with open(near / "mapped", "r+b") as file:
        mapping = mmap.mmap(file.fileno(), 0)
    with open(near / "open", "a"), open(near / "read"), mapping:
        sync()
        assert list(files(tmp_path / "far")) == ["read"]
    sync()
    assert files(tmp_path / "far") == files(near)


def test_a_marker_waits_for_the_shards_that_it_vouches_for(sync, tmp_path):
    fill(tmp_path / "near", "step-1/shard", "step-1/.metadata", "step-2/shard", "step-2/.metadata", "latest")
    with open(tmp_path / "near/step-2/shard", "a"):
        sync()
    assert set(files(tmp_path / "far")) == {"step-1/shard", "step-1/.metadata"}
    sync()
    assert files(tmp_path / "far") == files(tmp_path / "near")


def test_an_object_store_is_written_to_directly(tmp_path, monkeypatch):
    (tmp_path / "conf").write_text("[store]\ntype = memory\n")
    fill(tmp_path / "near", "model")
    real_run, words = process.run, []
    monkeypatch.setattr(process, "run", lambda argv, seconds: words.extend(argv) or real_run(argv, seconds))
    job = nas_job(tmp_path)._replace(destination="store:bucket", rclone_config=f"{tmp_path}/conf")
    assert checkpoints.sync(job, print).summary.startswith("1 file up to date")
    assert ("copy" in words, "incoming" in str(words)) == (True, False)


def test_a_name_that_changes_between_link_and_folder_overwrites_nothing(tmp_path):
    near = tmp_path / "near"
    fill(near, "step-1/model", "last/model")
    (near / "best").symlink_to("step-1")
    checkpoints.sync(nas_job(tmp_path), print)
    (near / "best").unlink()
    shutil.rmtree(near / "last")
    fill(near, "best/model")
    (near / "last").symlink_to("best")
    checkpoints.sync(nas_job(tmp_path), print)
    assert sorted(files(tmp_path / "far").values()) == ["best/model", "last/model", "step-1/model"]


def test_no_copy_is_setuid(tmp_path):
    job = dataset(tmp_path)
    (tmp_path / "nas/a b").chmod(0o6755)
    staging.stage(job, print)
    checkpoints.sync(nas_job(tmp_path)._replace(source=job.source), print)
    assert [(tmp_path / copy / "a b").stat().st_mode & 0o7777 for copy in ("far", "data/set")] == [0o755] * 2


def test_a_link_that_leads_out_of_a_dataset_arrives_as_its_file(tmp_path):
    job = dataset(tmp_path)
    fill(tmp_path, "blobs/weights")
    (tmp_path / "nas/model").symlink_to("../blobs/weights")
    staging.stage(job, print)
    assert (tmp_path / "data/set/model").read_text() == "blobs/weights"


def nas_job(tmp_path):
    return Checkpoints("runs", str(tmp_path / "near"), str(tmp_path / "far"), settled=0)


def test_a_file_that_is_rewritten_while_it_is_read_does_not_replace_its_good_copy(tmp_path, monkeypatch):
    fill(tmp_path / "near", "last")
    checkpoints.sync(nas_job(tmp_path), print)
    (tmp_path / "near/last").write_text("second")
    real_run, stamp = process.run, (tmp_path / "near/last").stat()

    def run(*arguments):
        time.sleep(0.02)  # past the clock's tick
        (tmp_path / "near/last").write_text("thi...")
        os.utime(tmp_path / "near/last", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
        return real_run(*arguments)

    monkeypatch.setattr(process, "run", run)
    checkpoints.sync(nas_job(tmp_path), print)
    assert files(tmp_path / "far") == {"last": "last"}


def test_links_and_private_folders_arrive_as_they_are_and_only_once(tmp_path):
    fill(tmp_path / "near", "step-1/model", "line\nbreak")
    (tmp_path / "near/step-1").chmod(0o700)
    (tmp_path / "near/latest").symlink_to("step-1")
    assert checkpoints.sync(nas_job(tmp_path), print).summary.startswith("3 files copied")
    assert (os.readlink(tmp_path / "far/latest"), (tmp_path / "far/step-1").stat().st_mode & 0o777) == ("step-1", 0o700)
    assert checkpoints.sync(nas_job(tmp_path), print).summary.startswith("0 files copied")


def test_a_failure_of_the_tool_is_an_error(tmp_path):
    fill(tmp_path / "near", "model")
    with pytest.raises(ChangeError, match=r"rclone failed.*didn't find section"):
        checkpoints.sync(nas_job(tmp_path)._replace(destination="nowhere:x", rclone_config=os.devnull), print)


def dataset(tmp_path):
    fill(tmp_path / "nas", *ODD_NAMES)
    return Dataset("set", str(tmp_path / "nas"), str(tmp_path / "data/set"))


def test_a_dataset_appears_only_when_whole_and_a_second_try_copies_only_the_rest(tmp_path, monkeypatch):
    job, real_run, said = dataset(tmp_path), process.run, []

    def cut_off(argv, *rest, **options):
        if "--dry-run" in argv:
            return real_run(argv, *rest, **options)
        return real_run([argv[0], "--exclude=deep", *argv[1:]], *rest, **options)._replace(status=20)

    with monkeypatch.context() as patch, pytest.raises(ChangeError):
        patch.setattr(process, "run", cut_off)
        staging.stage(job, print)
    assert not os.path.exists(job.destination)
    monkeypatch.setattr(staging, "PROGRESS_SECONDS", 0)
    staging.stage(job, said.append)
    assert said[0].startswith("copying 1 file, 17 B")
    assert said[-1].startswith("17 B of 17 B (100%)")
    assert (files(tmp_path / "data/set"), os.listdir(tmp_path / "data")) == (files(tmp_path / "nas"), ["set"])


def test_staging_again_brings_what_is_new_and_keeps_what_was_made_here(tmp_path):
    job = dataset(tmp_path)
    staging.stage(job, print)
    fill(tmp_path / "nas", "new")
    fill(tmp_path / "data/set", "index")
    staging.stage(job, print)
    assert files(tmp_path / "data/set") == {**files(tmp_path / "nas"), "index": "index"}


def test_a_dataset_that_does_not_fit_is_not_begun(tmp_path):
    job = dataset(tmp_path)
    os.truncate(tmp_path / "nas/a b", shutil.disk_usage(tmp_path).total)
    with pytest.raises(Refusal, match=r"it needs .*, and there is .* with 5% kept free"):
        staging.stage(job, print)
    assert files(tmp_path / "data") == {}
