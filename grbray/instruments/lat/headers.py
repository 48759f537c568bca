"""What the headers of a photon (FT1) or spacecraft (FT2) file say."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from grbray.instruments.fits_stream import FitsStream, open_fits, stated_span
from grbray.instruments.lat.cuts import Cuts, cards_of
from grbray.sky.intervals import Interval
from grbray.sky.time import fermi_met_to_agile

if TYPE_CHECKING:
    from astropy.io.fits import Header

PHOTONS, SPACECRAFT = "FT1", "FT2"
EPOCH_MJD = 51910
_KINDS = {"EVENTS": PHOTONS, "SC_DATA": SPACECRAFT}


@dataclass(frozen=True, eq=False)
class Headers:
    kind: str
    table: "Header"
    keywords: dict[str, Any]  # of the primary header and the table's

    @property
    def span(self) -> Interval:
        """In AGILE seconds."""
        first, last = fermi_met_to_agile(stated_span(self.keywords)).tolist()
        return first, last

    def usable_cuts(self) -> Cuts:
        """A ValueError names whatever makes the file unfit for a search."""
        self._require_clock()
        if self.kind == SPACECRAFT:
            return Cuts()
        if _is_lle(self.keywords):
            raise ValueError(
                "it holds LLE data, a looser selection with no standard response: use the photon (FT1) file"
            )
        self._require_pass_8()
        return Cuts.from_cards(cards_of(self.keywords))

    def _require_clock(self) -> None:
        epoch = self.keywords.get("MJDREFI", self.keywords.get("MJDREF", EPOCH_MJD))
        if int(float(epoch)) != EPOCH_MJD or float(self.keywords.get("TIMEZERO", 0)):
            raise ValueError(f"its times are not Fermi MET, which has MJDREFI = {EPOCH_MJD} and TIMEZERO = 0")
        if (place := str(self.keywords.get("TIMEREF", "LOCAL")).upper()) != "LOCAL":
            raise ValueError(
                f"its times have been moved to TIMEREF = {place}: use the file from before gtbary"
            )

    def _require_pass_8(self) -> None:
        version = str(self.keywords.get("PASS_VER", "")).upper()
        if version.startswith(("P6", "P7")):
            cause = f"it holds Pass {version[1]} data (PASS_VER = {version})"
        # Pass 8 brought the event types, and older files do not all name their processing.
        elif not version.startswith("P8") and "EVENT_TYPE" not in self.table.values():
            cause = "it has no EVENT_TYPE column, so it holds Pass 6 or Pass 7 data"
        else:
            return
        raise ValueError(f"{cause}, and grbray's response is for Pass 8: download these times again")


def read_headers(stream: FitsStream) -> Headers | None:
    """None unless it is a file of LAT's photons or pointing. It leaves the stream at the first table."""
    primary = stream.header()
    if primary is None or primary.get("NAXIS") or (table := stream.header()) is None:
        return None
    keywords = {name: header[name] for header in (primary, table) for name in header if name.isidentifier()}
    if keywords.get("TELESCOP") not in ("GLAST", "FERMI") or keywords.get("INSTRUME") == "GBM":
        return None
    kind = PHOTONS if _is_lle(keywords) else _KINDS.get(str(table.get("EXTNAME")).upper())
    return Headers(kind, table, keywords) if kind else None


def require_headers(stream: FitsStream, kind: str) -> Headers:
    headers = read_headers(stream)
    if headers is None or headers.kind != kind:
        raise ValueError(f"it is no longer a LAT {kind} file")
    headers.usable_cuts()
    return headers


@lru_cache(maxsize=8192)
def read_span(location: str, kind: str, revision: str) -> Interval:
    """A new `revision` has the headers read again."""
    with open_fits(location, read_ahead=2**16) as stream:
        return require_headers(stream, kind).span


def _is_lle(keywords: dict[str, Any]) -> bool:
    labels = (str(keywords.get(name, "")).upper() for name in ("DATATYPE", "FILENAME"))
    return "LLECUT" in keywords or any(label == "LLE" or label.startswith("GLL_LLE") for label in labels)
