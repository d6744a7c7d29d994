import io
from datetime import date
from pathlib import PurePosixPath

import openpyxl
import pytest

from portal.archive.reading import read_archive, read_folder
from portal.archive.results import read_result
from portal.refusals import Refused


def read(table, *paths, name="results.csv"):
    data = table.encode() if isinstance(table, str) else table
    return read_archive(map(PurePosixPath, [name, *paths]), lambda _: data)


@pytest.mark.parametrize(
    ("result", "spellings"),
    {
        "NILM": ["nilm", "Negative", "N.I.L.M.", "NILM, reactive changes", "Negative (Candida)"],
        "ASC-US": [
            "ASCUS",
            "asc-us",
            "ASC–US",
            "Atypical squamous cells of undetermined significance (ASC-US)",
        ],
        "LSIL": ["LGSIL", "LSIL with HPV effect", "CIN1"],
        "ASC-H": ["ASCH", "LSIL, cannot exclude HSIL"],
        "HSIL": ["HSIL (CIN 2/3)", "CIN 2/3", "HSIL + AGC"],
        "AGC": ["AGC", "AGUS", "AGC, NOS"],
        "unsatisfactory": ["Unsatisfactory", "UNSAT", "inadequate"],
    }.items(),
)
def test_results_are_read_as_labs_write_them(result, spellings):
    assert {read_result(text) for text in spellings} == {result}


@pytest.mark.parametrize(
    "text",
    [
        "positive",
        "abnormal",
        "NILM?",
        "negative for HPV",
        "NILM, cannot exclude HSIL",
        "NILM / LSIL",
        "0",
        "-",
        "not NILM",
        "reactive",
    ],
)
def test_a_result_in_doubt_is_never_guessed(text):
    with pytest.raises(ValueError, match="not understood"):
        read_result(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_table_as_a_spreadsheet_saves_it(encoding):
    table = "Old cases\r\n\r\nACCESSION ;Result;Patient_ID;Collected;microns_per_pixel;Histology\r\n"
    table += "é-1;ascus;007;31.01.2020;0,25;CIN 2\r\n"
    [entry] = read(
        table.encode(encoding), "top/É-1/a.jpg", "top/É-1/Thumbs.db", name="top/Results.CSV"
    ).usable
    assert (entry.result, entry.patient_id, entry.histology) == ("ASC-US", "007", "CIN 2")
    assert (entry.collected_on, entry.microns_per_pixel, len(entry.files)) == (date(2020, 1, 31), 0.25, 1)


def test_a_workbook_and_slide_files():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["accession", "result"], [17, "HSIL"], ["A.2", "NILM"]):
        book.active.append(row)
    book.save(file)
    archive = read(file.getvalue(), "17.svs", "A.2.ome.tif", "17/notes.txt", name="results.xlsx")
    assert [(entry.accession, len(entry.files)) for entry in archive.usable] == [("17", 1), ("A.2", 1)]
    assert "17/notes.txt" in archive.notes[0]


def test_each_bad_row_is_named_and_stops_no_other():
    table = "accession,result,mpp\ngood,NILM\nodd,maybe\ntwice,NILM\nTWICE,HSIL\n"
    table += "12,NILM\nfar,NILM,40\n,NILM\nblank,\nmany,NILM"
    folders = ("good", "odd", "twice", "0012", "far", "blank")
    archive = read(table, *(f"{name}/1.png" for name in folders), "many/1.dcm", "many/2.dcm")
    assert [entry.accession for entry in archive.usable] == ["good"]
    causes = (
        "(line 3): The result “maybe”",
        "(line 4): This accession is on 2",
        "(line 5): This",
        "leading zeros",
        "scale 40",
        "accession is missing",
        "result is missing",
        "in a zip",
        "0012: It has files, but no row",
    )
    assert all(cause in problem for cause, problem in zip(causes, archive.problems, strict=True))


def test_a_date_that_could_be_two_is_left_out():
    archive = read("accession,result,collected\na,NILM,01/02/2020", "a/1.png")
    assert archive.usable[0].collected_on is None and "unclear" in archive.notes[0]


@pytest.mark.parametrize(
    ("table", "paths", "cause"),
    [
        ("accession\na", [], "Accession and Result"),
        ("accession,result\né,NILM".encode("cp1252"), [], "UTF-8"),
        ("accession,result\na,NILM", ["results.xlsx"], "more than one"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(table, paths, cause):
    with pytest.raises(Refused, match=cause):
        read(table, *paths)


def test_a_case_whose_folder_is_empty_is_named(tmp_path):
    for name in ("C-1", "C-2", "__MACOSX"):
        (tmp_path / name).mkdir()
    (tmp_path / "C-1" / "a.png").touch()
    assert read_folder(tmp_path, needs_results=False).problems == ["C-2: Its folder has no images."]
