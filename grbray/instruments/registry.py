"""The instruments, by the names that `--instrument` takes."""

from grbray.instruments.agile.instrument import Agile
from grbray.instruments.lat.instrument import Lat
from grbray.instruments.protocol import Instrument

INSTRUMENTS: dict[str, Instrument] = {"agile": Agile(), "lat": Lat()}
