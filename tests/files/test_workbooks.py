"""A workbook gives what its sheet shows, and a small one can't take the machine."""

import io
import zipfile

import pytest

from wordfold.base.errors import Refusal
from wordfold.files.prompts import Choices, examine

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
