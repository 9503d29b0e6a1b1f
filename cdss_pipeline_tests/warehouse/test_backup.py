"""A backup is a private, working home."""

import shutil
import stat

import pytest

from cdss_pipeline.home import Home
from cdss_pipeline.warehouse import backup, keeping
from cdss_pipeline_tests.clinic import day, week


@pytest.mark.slow
def test_it_is_consistent_while_a_run_publishes_and_works_wherever_it_lies(published, monkeypatch):
    out, copy = published.folder / "it's [a]*=b", shutil.copyfile
    out.mkdir(mode=0o755)
    monkeypatch.setattr(keeping, "ROWS_WORTH_A_FILE", 1)

    def copy_and_then_publish(source, target):
        copy(source, target)
        if source == published.home.published and out in target.parents:
            published.prescribe("1", 204, day(15))
            published.write().publish(week(3))

    with monkeypatch.context() as patch:
        patch.setattr(backup.shutil, "copyfile", copy_and_then_publish)
        assert published.cli("backup", "--out", out) == 0
    assert published.value("SELECT max(week) FROM published_weeks") == week(3)
    assert [path for path in (out, *out.rglob("*")) if stat.S_IMODE(path.stat().st_mode) & 0o077] == []

    shutil.rmtree(published.home.path)
    published.home = Home(out)
    assert published.cli("explain", "1", "--week", week(3)) == 1
    assert published.publish(week(3)).cli("reproduce") == 0


def test_it_overwrites_nothing_and_stays_out_of_the_home(published, capsys):
    for out, why in ((published.data, "not an empty folder"), (published.home.path / "backup", "inside the home")):
        assert published.cli("backup", "--out", out) == 1
        assert why in capsys.readouterr().err
