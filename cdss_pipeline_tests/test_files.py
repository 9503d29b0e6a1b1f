"""Patient data is private, and is not left lying about."""

import os
import signal
import stat
import subprocess
import sys
import tempfile

import pytest

from cdss_pipeline.files import private_file, scratch_folder

WRITING = """if True:
    import pathlib, sys, time
    from cdss_pipeline.files import private_file, scratch_folder
    with scratch_folder() as folder, private_file(pathlib.Path(sys.argv[1], "export.csv")) as draft:
        (folder / "spill").write_text("patient")
        draft.write_text("patient")
        print(flush=True)
        time.sleep(60)"""


def writing(folder):
    command, environment = [sys.executable, "-c", WRITING, folder], os.environ | {"TMPDIR": str(folder)}
    process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    process.stdout.readline()
    return process


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_scratch_folder_and_no_draft(tmp_path, number):
    with writing(tmp_path) as process:
        assert len(list(tmp_path.iterdir())) == 2
        process.send_signal(number)
    assert process.returncode == -number and list(tmp_path.iterdir()) == []


def test_a_killed_process_s_folder_is_swept_and_a_live_one_s_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with writing(tmp_path) as process:
        with scratch_folder():
            assert len(list(tmp_path.glob("*/spill"))) == 1
        process.kill()
    with scratch_folder() as folder:
        assert list(tmp_path.glob("*/")) == [folder] and stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_a_private_file_replaces_its_target_whole_or_not_at_all(tmp_path):
    (target := tmp_path / "page.html").write_text("old")
    with pytest.raises(ZeroDivisionError), private_file(target) as draft:
        draft.write_text("half")
        raise ZeroDivisionError
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "old"
    with private_file(target) as draft:
        draft.write_text("new")
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", 0o600)
