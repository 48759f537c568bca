"""What one file holds: sightings, notices, and rows that cannot be used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import TypeAlias
from xml.etree.ElementTree import Element

from astropy.table import Table

from grbray import storage
from grbray.errors import GrbrayError
from grbray.sky.time import Instant
from grbray.triggers import catalogues, files, grids, json_notices, skymaps, text_notices
from grbray.triggers.astropy_tables import sheet_from_table
from grbray.triggers.catalogues import CatalogueTable
from grbray.triggers.headings import SUGGESTION, Choices, columns_of
from grbray.triggers.notices import Notice
from grbray.triggers.sheet import Field, Sheet
from grbray.triggers.sighting import Rejection, Sighting
from grbray.triggers.user_table import UserTable, is_own, is_user_table
from grbray.triggers.voevents import from_voevent

Entry: TypeAlias = Sighting | Notice | Rejection


@dataclass
class EntryReader:
    choices: Choices
    map_time: Instant | None = None
    choices_used: bool = False

    def read(self, source: storage.Location | Table, origin: str, in_folder: bool) -> Sequence[Entry]:
        label = PurePath(origin).name
        if isinstance(source, Table):
            return self._from_sheets([sheet_from_table(source)], label, origin)
        if in_folder and not storage.is_remote(origin) and not Path(origin).is_file():
            return [Rejection(label, label, "not a file, or a link that leads to none")]
        content = files.load(source)
        if isinstance(content, files.HealpixFile):
            notice = skymaps.from_map(source, label, self.map_time)
            if notice.problem and not in_folder:
                raise GrbrayError(notice.problem)
            return [notice]
        if notices := self._notices(content, label, origin):
            return notices
        sheets = files.sheets_in(content, self.is_header)
        if in_folder and sheets and _lists_rejections(sheets[0]):
            return []
        if not sheets:
            seen = grids.likely_headings(content) if isinstance(content, str) else ""
            raise GrbrayError(
                "not a known catalogue or notice, and no header line names a time and a position"
                + f" (the headings seem to be: {seen})" * bool(seen)
                + f": {'not all that --columns names are there' if self.choices.named else SUGGESTION}"
            )
        return self._from_sheets(sheets, label, origin)

    def require_options_used(self, found: Sequence[Entry]) -> None:
        if self.choices.named and not self.choices_used:
            named = ", ".join(heading for _, heading in self.choices.named)
            raise GrbrayError(f"no table has all the columns that --columns names: {named}")
        maps = [one for one in found if isinstance(one, Notice) and one.position and one.position.skymap]
        if self.map_time and not len(found) == len(maps) == 1:
            raise GrbrayError(
                "give either files of triggers, or one trigger: with a file, --time needs one sky map"
            )

    def _notices(self, content: files.Content, label: str, origin: str) -> list[Notice]:
        if isinstance(content, Element):
            return [from_voevent(content, label)]
        if isinstance(content, str):
            return [text_notices.from_text(text, label) for text in text_notices.notice_texts(content)]
        if not (isinstance(content, list) and any(map(json_notices.is_notice, content))):
            return []
        return [
            json_notices.from_json(fields, label, origin + f"#{number}" * (len(content) > 1), self.map_time)
            for number, fields in enumerate(content, 1)
        ]

    def is_header(self, fields: list[Field]) -> bool:
        sheet = Sheet(fields, [])
        return len(fields) > 2 and (self._lists_triggers(sheet) or _lists_rejections(sheet))

    def _lists_triggers(self, sheet: Sheet) -> bool:
        return is_user_table(sheet, self.choices) or bool(catalogues.recognise(sheet))

    def _from_sheets(self, sheets: list[Sheet], label: str, origin: str) -> list[Sighting | Rejection]:
        # Beside its triggers, a file may hold tables of other things.
        sheets = [sheet for sheet in sheets if self._lists_triggers(sheet)] or sheets[:1]
        found = [entry for sheet in sheets for entry in _read_rows(self._table(sheet), label, origin)]
        faults = [
            one for one in found if isinstance(one, Rejection) and not one.reason.startswith("not a burst")
        ]
        if faults and len(faults) == len(found):
            hint = (
                "" if "--columns" in faults[0].reason else f". If the wrong columns were read, {SUGGESTION}"
            )
            raise GrbrayError(f"no row can be used ({faults[0].name}: {faults[0].reason}){hint}")
        return found

    def _table(self, sheet: Sheet) -> UserTable | CatalogueTable:
        named = self.choices.among(columns_of(sheet.fields))
        catalogue = None if is_own(sheet) else catalogues.recognise(sheet)
        # Naming the columns that a catalogue is read by does not make it another table.
        if catalogue and all(catalogue.reads(heading) for _, heading in self.choices.named if named):
            self.choices_used |= bool(named)
            return CatalogueTable(catalogue, sheet)
        table = UserTable(sheet, self.choices)
        self.choices_used |= bool(table.named)
        return table


def _read_rows(table: UserTable | CatalogueTable, label: str, origin: str) -> Iterator[Sighting | Rejection]:
    for index, row in enumerate(table.sheet.rows):
        try:
            if index in table.sheet.faults:
                raise GrbrayError(table.sheet.faults[index])
            sighting = table.read(row)
            yield replace(sighting, sources=sighting.sources or (label,), origin=origin)
        except GrbrayError as error:
            yield Rejection(label, table.name(row) or f"row {index + 1}", str(error))


def _lists_rejections(sheet: Sheet) -> bool:
    return tuple(field.heading for field in sheet.fields) == Rejection._fields


def is_own_output(location: storage.Location) -> bool:
    """Whether `grbray triggers` wrote this table, and no row or column has been added to it."""
    content = files.load(location)
    if isinstance(content, str) and content.startswith("\\begin{table*}"):
        return True
    sheets = files.sheets_in(content, EntryReader(Choices()).is_header)
    if len(sheets) != 1 or _lists_rejections(sheets[0]):
        return len(sheets) == 1
    headings = [field.bare for field in sheets[0].fields]
    if not is_own(sheets[0]) or headings[headings.index("sources") :] not in (
        ["sources"],
        ["sources", "skymap"],
    ):
        return False
    return all(row[headings.index("sources")] for row in sheets[0].rows)
