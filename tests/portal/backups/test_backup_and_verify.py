import hashlib
import json
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.apps import apps
from django.db import connection, models

from annotations import storage
from portal.backups import making
from portal.backups.files import FILE_FIELDS
from portal.backups.folder import Backup
from tests.backed_up import command, fill_lab, spoil
from tests.desk import file_image
from tests.factories import make_image, make_model


@pytest.fixture
def image(transactional_db, settings, tmp_path, case, pathologist):
    settings.MEDIA_ROOT = tmp_path / "lab"
    return fill_lab(case, pathologist)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "backups"


def test_every_field_that_names_a_file_is_backed_up():
    fields = [field for model in apps.get_models() for field in model._meta.fields]
    named = {(field.model._meta.label, field.name) for field in fields if isinstance(field, models.FileField)}
    assert named == {(label, name) for label, name, _ in FILE_FIELDS}


def test_a_backup_is_private_and_of_one_moment_and_the_next_copies_only_new_files(
    image, case, folder, monkeypatch
):
    rows_of, read, arrived, copied = making.rows_of, storage.read, [], []

    def upload():
        arrived.append(file_image(case, ["LSIL"]))
        connection.close()

    def with_an_upload_meanwhile(table):
        if not arrived:
            with ThreadPoolExecutor() as elsewhere:
                elsewhere.submit(upload).result()
        return rows_of(table)

    monkeypatch.setattr(making, "rows_of", with_an_upload_meanwhile)
    [first], _ = command("backup", folder)
    monkeypatch.setattr(storage, "read", lambda name: copied.append(name) or read(name))
    [second], _ = command("backup", folder)

    for path, counts in ((first, [1, 2, 2]), (second, [2, 3, 3])):
        backup = Backup.at(folder / path)
        tables = ("annotations.image", "annotations.cell", "files")
        assert [len(list(backup.rows(table))) for table in tables] == counts
    assert copied == [arrived[0].file.name]
    assert str(Backup.at(folder).path) == second
    closed = [folder, *folder.iterdir(), *(path for path in folder.rglob("*") if path.is_file())]
    assert {stat.S_IMODE(path.stat().st_mode) for path in closed} == {0o700, 0o600}


def test_verify_names_bad_files_and_mends_them_from_a_backup(image, case, folder):
    storage.put("models/small/weights", [b"weights"])
    make_model("small", files={"weights": hashlib.sha256(b"weights").hexdigest()})
    report, twin = case.reports.get(), make_image(data=b"".join(storage.read(image.file.name)))
    command("backup", folder)
    assert command("verify") == ([], None)

    spoil(image.file.name)
    spoil("models/small/weights")
    storage.backend().delete(report.pdf.name)

    assert command("verify") == (
        [
            "damaged\tmodels/small/weights\tmodel small",
            f"damaged\t{image.file.name}\timage {image.pk}",
            f"damaged\t{image.file.name}\timage {twin.pk}",
            f"missing\t{report.pdf.name}\treport {report.pk}",
        ],
        "Files missing or damaged: 3.",
    )
    _, error = command("backup", folder.with_name("elsewhere"))
    assert error == "The backup was made, but without 3 of the lab's files."
    assert not list(folder.with_name("elsewhere").glob("files/*/*"))

    lines, error = command("verify", "--mend-from", folder)
    assert ([line.split()[0] for line in lines], error) == (["mended"] * 3, None)
    assert command("verify") == ([], None)


def test_any_damage_to_a_backup_is_named_and_a_lab_in_use_is_not_overwritten(image, folder):
    assert "There is no backup" in command("restore", folder)[1]
    command("backup", folder)
    backup = Backup.at(folder).path
    assert command("verify", folder) == ([], None)
    assert "This lab is not empty" in command("restore", folder)[1]

    copy = folder / "files" / image.sha256[:2] / image.sha256
    for path in (
        copy,
        *(backup / name for name in ("manifest.json", "annotations.review.jsonl.gz", "files.jsonl.gz")),
    ):
        whole = path.read_bytes()
        for damage, word in ((lambda: path.write_bytes(whole[:-1]), "damaged"), (path.unlink, "missing")):  # noqa: B023
            damage()
            lines, error = command("verify", folder)
            assert error and all(part in f"{lines} {error}" for part in (str(path), word))
        path.write_bytes(whole)


@pytest.mark.parametrize("change", [{"format": 2}, {"migrations": [["cases", "9999_later"]]}])
def test_a_backup_from_a_later_release_is_refused(transactional_db, folder, change):
    command("backup", folder)
    backup = Backup.at(folder).path
    before = (backup / "manifest.json").read_bytes()
    after = json.dumps(json.loads(before) | change).encode()
    (backup / "manifest.json").write_bytes(after)
    sums = (backup / "SHA256SUMS").read_text()
    (backup / "SHA256SUMS").write_text(
        sums.replace(*(hashlib.sha256(x).hexdigest() for x in (before, after)))
    )

    assert "newer Cytodesk" in command("restore", folder)[1]


def test_every_table_of_a_backup_is_a_gzip_file_even_an_empty_one(image, folder):
    command("backup", folder)
    backup = Backup.at(folder)
    tables = sorted(backup.path.glob("*.jsonl.gz"))
    assert {any(backup.rows(path.name.removesuffix(".jsonl.gz"))) for path in tables} == {True, False}
    assert subprocess.run(["gzip", "--test", *tables]).returncode == 0
