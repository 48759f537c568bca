"""A user's choice of triggers, by name."""

from grbray import storage
from grbray.errors import GrbrayError
from grbray.triggers import files
from grbray.triggers.cells import as_text
from grbray.triggers.sheet import Field


def read_names(path: storage.Location) -> list[str]:
    """From a table with the column `name`, such as a part of `results.ecsv`, or from a name on each line."""
    with files.naming(path):
        content = files.load(path)
        for sheet in files.sheets_in(content, lambda fields: bool(_name_columns(fields))):
            for index in _name_columns(sheet.fields):
                return [name for row in sheet.rows if (name := as_text(row[index]))]
        if not isinstance(content, str):
            raise GrbrayError("it has no column 'name'")
        return [name for line in content.splitlines() if (name := line.strip())]


def _name_columns(fields: list[Field]) -> list[int]:
    return [index for index, field in enumerate(fields) if field.heading.strip().lower() == "name"]
