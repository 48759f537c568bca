"""AGILE-GRID behind the instrument protocol."""

from collections.abc import Sequence

import numpy as np

from grbray import storage
from grbray.instruments.agile import listing
from grbray.instruments.agile.by_energy import response_by_energy
from grbray.instruments.agile.response import (
    ALBEDO_RADIUS,
    ENERGY_BAND,
    FIELD_OF_VIEW,
    channel_response,
    load_response,
)
from grbray.instruments.agile.rows import pointing_of, read_live
from grbray.instruments.agile.selection import read_selected, read_span, standard_phasecode
from grbray.instruments.columns import Columns
from grbray.instruments.observation import Observation, Selection
from grbray.instruments.protocol import ArchiveFile, Files
from grbray.sky.directions import unit_vectors
from grbray.sky.events import Events
from grbray.sky.intervals import Interval


class Agile:
    name = "AGILE-GRID"
    kinds = ("LOG", "EVT")
    file_hint = "file named *.EVT, *.LOG, *.EVT.gz, *.LOG.gz or *.index"
    band = ENERGY_BAND
    has_network = True

    def recognise(self, paths: Sequence[str]) -> list[ArchiveFile]:
        return listing.recognise(paths)

    def from_index(self, location: str) -> list[ArchiveFile]:
        return listing.from_index(location)

    def span(self, file: ArchiveFile, revision: str) -> Interval:
        return read_span(file.location, file.kind, revision)

    def rows(self, file: ArchiveFile) -> Columns:
        return read_selected(file.location, file.kind)

    def response_identity(self, irf: storage.Location | None) -> dict[str, str]:
        response = load_response(irf)
        return {"name": response.name, "digest": response.digest}

    def observe(
        self, files: Files, start: float, stop: float, irf: storage.Location | None, dispersion: bool
    ) -> Observation:
        data = read_live(files, start, stop, standard_phasecode(stop))
        rows = data.events
        directions = unit_vectors(rows["RA"], rows["DEC"])
        return Observation(
            self.name,
            Events(
                rows["TIME"], directions, rows["ENERGY"].astype(float), np.zeros(len(directions), np.uint8)
            ),
            pointing_of(data.log),
            channel_response(load_response(irf), dispersion),
            Selection(FIELD_OF_VIEW, ALBEDO_RADIUS),
            files.covered(start, stop),
            by_energy=response_by_energy(load_response(irf), dispersion),
        )
