"""Fermi-LAT behind the instrument protocol."""

from collections.abc import Sequence

from grbray import storage
from grbray.instruments.columns import Columns, take
from grbray.instruments.lat import joining, listing
from grbray.instruments.lat.cuts import ENERGY_BAND, Cuts
from grbray.instruments.lat.headers import PHOTONS, SPACECRAFT, read_span
from grbray.instruments.lat.response import channel_response, response_identity
from grbray.instruments.lat.rows import read_rows
from grbray.instruments.observation import Observation, Selection
from grbray.instruments.protocol import ArchiveFile, Files, times_of
from grbray.sky.intervals import Interval


def selection_of(cuts: Cuts) -> Selection:
    return Selection(cuts.max_off_axis, 180 - cuts.max_zenith_angle, cuts.cone)


class Lat:
    name = "Fermi-LAT"
    kinds = (SPACECRAFT, PHOTONS)
    file_hint = "Fermi-LAT photon (FT1) or spacecraft (FT2) file"
    band = ENERGY_BAND
    has_network = False

    def recognise(self, paths: Sequence[str]) -> list[ArchiveFile]:
        return listing.recognise(paths)

    def from_index(self, location: str) -> list[ArchiveFile]:
        return []

    def span(self, file: ArchiveFile, revision: str) -> Interval:
        return read_span(file.location, file.kind, revision)

    def rows(self, file: ArchiveFile) -> Columns:
        return read_rows(file.location, file.kind)

    def response_identity(self, irf: storage.Location | None) -> dict[str, str]:
        return response_identity(irf)

    def observe(
        self, files: Files, start: float, stop: float, irf: storage.Location | None, dispersion: bool
    ) -> Observation:
        """Time that is flagged for a flare or a bright burst stays in. Other flagged time is left out."""
        covered = files.covered(start, stop)
        photons, spacecraft = files.shares(PHOTONS, covered), files.shares(SPACECRAFT, covered)
        cuts = joining.shared_cuts(photons, files.cone)
        good = joining.rows_within(spacecraft, times_of(photons))
        pointing = joining.pointing_of(take(good, good["USABLE"]))
        # gtmktime takes flagged time out of the GTI, and a burst there must still be reported as flagged.
        rows = joining.rows_within(spacecraft, covered)
        return Observation(
            self.name,
            joining.events_of(photons, cuts, pointing),
            pointing,
            channel_response(cuts, irf, dispersion),
            selection_of(cuts),
            covered,
            joining.runs(rows["START"][rows["FLAGGED"]], rows["STOP"][rows["FLAGGED"]]),
        )
