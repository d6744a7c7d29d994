"""Restoring takes a new lab, and so a new process."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from django.core.management import CommandError

from portal.benchmarks.scratch import scratch_lab
from portal.cases.patients import Patient
from tests.backed_up import command, fill_lab
from tests.needs import CHECKOUT
from tests.operations.contents import contents

LATER_SETTINGS = """
from portal.settings import *
MIGRATION_MODULES = {"axes": "later_migrations"}
"""
SQUASHED = """
from importlib import import_module
from django.db import migrations
NAMES = {names}
class Migration(migrations.Migration):
    replaces = [("axes", name) for name in (*NAMES, "0098_later")]
    operations = [
        step for _, name in replaces
        for step in import_module(f"later_migrations.{{name}}").Migration.operations
    ]
"""
LATER = """
from django.db import migrations
class Migration(migrations.Migration):
    dependencies = [("axes", {last!r})]
    operations = [
        migrations.RenameField("accessattempt", "path_info", "path"),
        migrations.RunSQL("UPDATE axes_accessattempt SET path = upper(path)"),
    ]
"""


@pytest.fixture
def folder(tmp_path, settings):
    settings.MEDIA_ROOT = tmp_path / "old"
    return tmp_path / "backups"


def test_a_damaged_backup_is_refused_and_a_sound_one_gives_the_same_lab(
    transactional_db, folder, case, pathologist, settings, tmp_path
):
    image = fill_lab(case, pathologist)
    gone = Patient.objects.create(identifier="Deleted").pk
    Patient.objects.filter(pk=gone).delete()
    command("backup", folder)
    copy = folder / "files" / image.sha256[:2] / image.sha256
    whole = copy.read_bytes()

    with scratch_lab(tmp_path) as lab:
        copy.write_bytes(whole[::-1])
        with pytest.raises(CommandError, match=f"damaged\t{image.file.name}"):
            lab.run("restore", folder)
        assert not (tmp_path / "data" / "files" / image.file.name).exists()

        copy.write_bytes(whole)
        assert lab.call("tests.operations.contents.after_a_restore", folder=str(folder)) == {
            "contents": contents(),
            "audit_changed": [],
            "next_patient": gone + 1,
        }
    assert (tmp_path / "data" / "files" / image.file.name).read_bytes() == whole
    assert (tmp_path / "data" / "secret-key").read_text() == settings.SECRET_KEY


def test_a_later_release_restores_at_the_backups_own_tables_and_then_migrates(
    transactional_db, folder, tmp_path, case, pathologist
):
    """The later release has renamed a column, rewritten its values, and squashed that history."""
    from axes import migrations
    from axes.models import AccessAttempt

    image = fill_lab(case, pathologist)
    AccessAttempt.objects.create(path_info="/login/", failures_since_start=1)
    command("backup", folder)
    (folder / "files" / image.sha256[:2] / image.sha256).unlink()
    later = shutil.copytree(migrations.__path__[0], tmp_path / "later_migrations")
    names = sorted(path.stem for path in later.glob("0*.py"))
    (later / "0098_later.py").write_text(LATER.format(last=names[-1]))
    (later / "0099_squashed.py").write_text(SQUASHED.format(names=names))
    (tmp_path / "later_settings.py").write_text(LATER_SETTINGS)

    variables = {"DJANGO_SETTINGS_MODULE": "later_settings", "PYTHONPATH": f"{CHECKOUT}:{tmp_path}"}
    with scratch_lab(tmp_path, **variables) as lab:
        lab.run("restore", folder, "--without-bad-files")

    with closing(sqlite3.connect(tmp_path / "data" / "cytodesk.sqlite3")) as database:
        assert database.execute("SELECT path FROM axes_accessattempt").fetchall() == [("/LOGIN/",)]
        assert database.execute("SELECT count(*) FROM reports_report").fetchone() == (1,)
