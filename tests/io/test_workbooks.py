"""A workbook gives what its sheet shows, and a small one can't take the machine."""

import io
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import excelize
import pytest

from wordfold.io.prompts.reader import examine
from wordfold.io.prompts.rows import Choices
from wordfold.schema.errors import Refusal

RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def cell(place, value):
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
    return f'<c r="{place}"><v>{value}</v></c>'


def workbook(**sheets):
    """Each sheet is its cells by their places, such as {"B2": 7}."""
    out, listed, related = io.BytesIO(), "", ""
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, cells in sheets.items():
            row = "".join(cell(*each) for each in cells.items())
            sheet = f"<worksheet><sheetData><row>{row}</row></sheetData></worksheet>"
            archive.writestr(f"xl/worksheets/{name}.xml", sheet)
            listed += f'<sheet name="{name}" r:id="{name}"/>'
            related += relation(name, "worksheet", f"worksheets/{name}.xml")
        book = f'<workbook xmlns:r="{RELATIONS}"><sheets>{listed}</sheets></workbook>'
        archive.writestr("xl/workbook.xml", book)
        root = relation("book", "officeDocument", "xl/workbook.xml")
        for path, text in (("_rels/.rels", root), ("xl/_rels/workbook.xml.rels", related)):
            archive.writestr(path, f"<Relationships>{text}</Relationships>")
    return out.getvalue()


def relation(name, kind, target):
    return f'<Relationship Id="{name}" Type="{RELATIONS}/{kind}" Target="{target}"/>'


def reading(data, **choices):
    return examine(data, "a.xlsx", Choices(**choices), 100, 10**6)


def test_the_sheet_with_prompts_is_read_as_it_shows():
    week = {"B2": "Week 1", "B4": "Id", "C4": "Prompt", "B5": "007", "C5": "Two\nlines"}
    week |= {"B8": 0.1 + 0.2, "C8": 1815.0, "D8": "late"}
    data = workbook(Notes={"A1": "Hello"}, Empty={}, Week=week)
    read = reading(data)
    assert [(row.line, row.conversation.prompt, row.columns) for row in read.rows()] == [
        (5, "Two\nlines", {"Id": "007", "D": ""}),
        (8, "1815", {"Id": "0.3", "D": "late"}),
    ]
    assert "(sheet 'Week'); --sheet reads another: 'Notes'" in read.describe()
    assert [row.conversation.prompt for row in reading(data, sheet="notes").rows()] == ["Hello"]


def saved(rows, merged=(), formats=None):
    """As a spreadsheet saves it, with styles. `formats` has a code or a built-in one's number."""
    book = excelize.new_file()
    for number, row in enumerate(rows, 1):
        book.set_sheet_row("Sheet1", f"A{number}", row)
    for first, last in merged:
        book.merge_cell("Sheet1", first, last)
    for place, code in (formats or {}).items():
        kind = "num_fmt" if isinstance(code, int) else "custom_num_fmt"
        book.set_cell_style("Sheet1", place, place, book.new_style(excelize.Style(**{kind: code})))
    with TemporaryDirectory() as folder:
        book.save_as(f"{folder}/a.xlsx")
        return Path(folder, "a.xlsx").read_bytes()


def prompts(data, **choices):
    return [row.joined().conversation.prompt for row in reading(data, **choices).rows()]


def test_a_cover_sheet_is_passed_over_and_two_likely_sheets_are_asked_about():
    cover, one = {"A1": "Instructions", "A2": "Fill it in."}, {"A1": "Question", "A2": "Why?"}
    assert prompts(workbook(Cover=cover, Blank={"A1": "Prompt"}, One=one)) == ["Why?"]
    for sheets in ({"One": one}, {"Cover": cover}):
        two = {"A1": "Prompt", "A2": "How?"} if "One" in sheets else {"A1": "How?"}
        with pytest.raises(Refusal, match="Which sheet.*--sheet one of .*'Two'"):
            prompts(workbook(**sheets, Two=two))
        assert prompts(workbook(**sheets, Two=two), sheet="Two") == ["How?"]


def test_a_merged_cell_belongs_to_each_of_its_rows():
    rows = [["Week 2"], ["Passage", "Task"], ["", "Question", "Answer"]]
    rows += [["It snows.", "Why?", "Cold"], ["", "Where?", "Here"], ["", "When?", "Now"]]
    data = saved(rows, [("A1", "C1"), ("A2", "A3"), ("B2", "C2"), ("A4", "A5")])
    assert prompts(data) == ["It snows.\n\nWhy?", "It snows.\n\nWhere?", "When?"]


@pytest.mark.parametrize(
    ("value", "code", "answers"),
    [
        (0.25, "0%", ("25%",)),
        (1200.5, '"$"#,##0.00', ("$1,200.50", "1200.5")),
        (0.75, "# ?/?", ("3/4", "0.75")),
        (7, "000", ("007", "7")),
        (0.34375, "h:mm", ("8:15",)),
        (0.6875, "h:mm AM/PM", ("4:30 PM", "16:30")),
        (46024, "d mmmm yyyy", ("2 January 2026", "2026-01-02", "January 2, 2026")),
        (
            46024,
            14,
            (
                "2026-01-02",
                "2 January 2026",
                "January 2, 2026",
                "1/2/2026",
                "02/01/2026",
                "02.01.2026",
            ),
        ),
    ],
)
def test_a_reference_is_first_what_its_cell_shows(value, code, answers):
    [row] = reading(saved([["prompt", "answer"], ["Why?", value]], formats={"B2": code})).rows()
    assert (row.answers, row.columns) == (answers, {"answer": answers[0]})


def test_a_setting_is_its_cells_value_whatever_the_format():
    data = saved(
        [["prompt", "top p", "compression"], ["Why?", 0.9, 1.25]], (), {"B2": "0%", "C2": "0"}
    )
    assert reading(data).rows()[0].settings == {"top_p": 0.9, "compression": 1.25}


def test_an_opendocument_sheet_shows_its_formats_and_merges_too():
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    def shown(text, kind="string", more=""):
        opening = f'<table:table-cell office:value-type="{kind}" {more}>'
        return f"{opening}<text:p>{text}</text:p></table:table-cell>"

    half = shown("50 %", "percentage", 'office:value="0.5"')
    day = shown("2. Januar 2026", "date", 'office:date-value="2026-01-02"')
    rows = row(shown("prompt"), shown("answer"))
    rows += row(shown("Why?", more='table:number-rows-spanned="2"'), half)
    rows += row("<table:covered-table-cell/>", day)
    spaces = " ".join(
        f'xmlns:{part}="urn:oasis:names:tc:opendocument:xmlns:{part}:1.0"'
        for part in ("office", "table", "text")
    )
    table = f'<table:table table:name="S">{rows}</table:table>'
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<office:document {spaces}>{table}</office:document>")
    found = [(row.conversation.prompt, row.answers[0]) for row in reading(out.getvalue()).rows()]
    assert found == [("Why?", "50 %"), ("Why?", "2. Januar 2026")]


@pytest.mark.parametrize(
    "cells",
    [{"XFD1048576": 1}, {"ZZ100000": 1}, {"A2": "x" * 2_000_000}],
    ids=["too large to allocate", "too large to fill", "too much text"],
)
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(cells):
    data = workbook(Sheet={"A1": "prompt"} | cells)
    assert len(data) < 10_000
    with pytest.raises(Refusal, match="too large once it is unpacked"):
        reading(data)
