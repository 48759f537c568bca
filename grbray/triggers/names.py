"""A user's choice of triggers, by name."""

from astropy.table import Table

from grbray import storage
from grbray.errors import GrbrayError
from grbray.triggers import files
from grbray.triggers.cells import as_text
from grbray.triggers.declared import sheet_from_table
from grbray.triggers.grids import sheets_from_text


def read_names(path: storage.Location) -> list[str]:
    """From a table with the column `name`, such as a part of `results.ecsv`, or from a name on each line."""
    with files.naming(path):
        content = files.load(path)
        first = content[0] if isinstance(content, tuple) else content
        if isinstance(first, Table):
            sheets = [sheet_from_table(first)]
        else:
            sheets = sheets_from_text(str(first), lambda fields: any(one.bare == "name" for one in fields))
        for sheet in sheets:
            if "name" in (headings := [_plain(field.heading) for field in sheet.fields]):
                return [name for row in sheet.rows if (name := as_text(row[headings.index("name")]))]
        if not isinstance(first, str):
            raise GrbrayError("it has no column 'name'")
        return [line.strip() for line in first.splitlines() if line.strip() and _plain(line) != "name"]


def _plain(heading: str) -> str:
    return heading.strip().lower()
