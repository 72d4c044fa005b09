"""Folders of pictures and workbooks, as people lay them out."""

import openpyxl

from support.pictures import picture


def with_files(folder, *names):
    """Put a different picture under each name, and return the folder."""
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(picture(seed))
    return folder


def workbook(**sheets):
    """A workbook with these rows on each sheet, still to be saved."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book
