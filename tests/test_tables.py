import numpy as np
from astropy.table import MaskedColumn, Table

from grbray.tables import read_table, write_table


def test_users_text_stays_text(tmp_path):
    names = ["#3", "=1+1", 'a "b", c', "é"]
    table = Table({"name": names, "flux": MaskedColumn([1.5, 2, 3, 4], mask=[0, 1, 0, 0], unit="m")})
    for suffix in ("ecsv", "csv", "fits"):
        write_table(table, tmp_path / f"t.{suffix}")
    stored = read_table(tmp_path / "t.ecsv")
    assert list(stored["name"]) == names
    assert stored["flux"].tolist() == [1.5, None, 3, 4]
    assert "\n'=1+1," in (tmp_path / "t.csv").read_text()
    assert np.asarray(Table.read(tmp_path / "t.fits")["name"])[3] == rb"\xe9"
