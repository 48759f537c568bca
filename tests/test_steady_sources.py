import pickle

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table

from grbray.errors import GrbrayError
from grbray.triggers.names import read_names
from grbray.triggers.steady_sources import read_sources

CRAB = (83.6331, 22.0145)


@pytest.fixture(scope="module")
def catalogue(reference):
    return read_sources(reference / "lat" / "gll_psc_v35.fit.gz")


def written(tmp_path, text):
    path = tmp_path / "sources.csv"
    path.write_text(text)
    return path


def test_4fgl_names_the_blazar_and_nothing_at_the_burst(catalogue):
    assert len(catalogue.names) == 7195
    assert catalogue.near(194.0465, -5.7893, 0.1) == ["4FGL J1256.1-0547 (3C 279)"]
    assert pickle.loads(pickle.dumps(catalogue)).near(119.85, -56.64, 0.2) == []


def test_an_extended_source_reaches_as_far_as_its_size(catalogue):
    assert np.count_nonzero(catalogue.extensions) == 82
    assert any("J0221.4+6241e" in name for name in catalogue.near(35.36, 62.69 + 0.75, 0.01))
    assert not any("J0221.4+6241e" in name for name in catalogue.near(35.36, 62.69 + 0.85, 0.01))


def test_4fgl_agrees_with_astropy_on_which_sources_are_near_and_in_what_order(catalogue, reference):
    table = Table.read(reference / "lat" / "gll_psc_v35.fit.gz", hdu=1, unit_parse_strict="silent")
    distance = SkyCoord(table["RAJ2000"], table["DEJ2000"]).separation(SkyCoord(0.5, 5, unit="deg")).deg
    near = np.flatnonzero(distance < np.hypot(5, table["Conf_95_SemiMajor"].filled(0)))
    expected = [table["Source_Name"][row].strip() for row in sorted(near, key=distance.__getitem__)]
    assert len(expected) > 5
    assert [name.partition(" (")[0] for name in catalogue.near(0.5, 5, 5)] == expected


@pytest.mark.parametrize(
    "text",
    [
        "name,ra,dec\nCrab,83.6331,22.0145\n",
        "\ufeffMy sources\nSource Name;RA (deg);Dec (deg);flux_err\r\nCrab;83,6331;22,0145;3\r\n\r\n",
        "name\tRAJ2000\tDEJ2000\nCrab\t05:34:31.94\t+22:00:52.2\n#Vela\t1\t2\n",
        "object l b\nCrab 184.5575 -5.7843\n",
        "name,ra [h],dec_deg\nCrab,5.57554,22.0145\n",
    ],
)
def test_a_users_table_is_read_as_people_write_it(tmp_path, text):
    sources = read_sources(written(tmp_path, text))
    assert sources.names == sources.near(*CRAB, 0.001) == ["Crab"]


@pytest.mark.parametrize("suffix", ["fits", "ecsv"])
def test_errors_add_in_quadrature_and_extensions_in_full(tmp_path, suffix):
    rows = [("wide", 0, 1.25, 0, 1.0), ("vague", 0, 0.49, 24, 0), ("too far", 0, 0.51, 24, 0)]
    names = ("name", "ra", "dec", "error_radius", "extension")
    Table(rows=rows, names=names, units=(None, "deg", "deg", "arcmin", "deg")).write(tmp_path / f"s.{suffix}")
    assert read_sources(tmp_path / f"s.{suffix}").near(0, 0, 0.3) == ["vague", "wide"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,x,y\nCrab,1,2\n", "needs the columns name, ra and dec"),
        ("ra,dec\n1,2\n", "needs the columns name, ra and dec"),
        ("name,ra,dec\n", "lists no source"),
        ("name,ra,dec\nCrab,83.6,122\n", "Crab: 83.6, 122 is not on the sky"),
        ("name,ra,dec\nCrab,83.6,\n", "Crab: no Dec"),
        ("name,ra,dec\nCrab,83,6,22,0\n", "5 cells under 3 headings"),
        ("name,ra (apparent),dec (apparent)\nCrab,83.9,22.0\n", "cannot use 'apparent'"),
        ("name,ra,dec,radius\nCrab,83.6,22,-1\n", "from 0 to 180"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused(tmp_path, text, cause):
    with pytest.raises(GrbrayError, match=cause):
        read_sources(written(tmp_path, text))


def test_sources_and_names_are_read_from_a_workbook_or_json(tmp_path):
    frame = Table(rows=[("Crab", *CRAB)], names=("Name", "ra", "dec")).to_pandas()
    frame.to_excel(tmp_path / "s.xlsx", index=False)
    frame.to_json(tmp_path / "s.json", orient="records")
    for path in (tmp_path / "s.xlsx", tmp_path / "s.json"):
        assert read_sources(path).near(*CRAB, 0.001) == read_names(path) == ["Crab"]


@pytest.mark.parametrize("heading", ["", "name\n", "Chosen by eye\n\nName\n"])
def test_a_list_of_names(tmp_path, heading):
    assert read_names(written(tmp_path, f"{heading}GRB 1\n\n3C 279\n")) == ["GRB 1", "3C 279"]
