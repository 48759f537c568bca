import csv
import shutil
import subprocess

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table
from hypothesis import example, given
from hypothesis import strategies as st

from grbray.errors import GrbrayError
from grbray.tables import read_table, write_table

AWKWARD = st.text(st.sampled_from("#\n\r\t \"',=@\\\x1b\x85\u2028\udc80\xa0aé"), max_size=5)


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


@given(st.lists(AWKWARD, min_size=1, max_size=4))
@example(["a\n# b", " =1", "\xa0#", " #"])
def test_no_name_costs_a_row_or_becomes_a_formula(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("tables")
    table = Table({"name": names, "row": range(len(names))}, meta={"inputs": names})
    for suffix in ("ecsv", "csv", "fits", "parquet"):
        write_table(table, folder / f"t.{suffix}")
        assert list(Table.read(folder / f"t.{suffix}")["row"]) == list(table["row"])
    cells = [row[0] for row in csv.reader((folder / "t.csv").read_text().splitlines())]
    assert not any(cell.lstrip().startswith(("=", "@")) or "\x1b" in cell for cell in cells)


@pytest.mark.parametrize("name", ["t.xlsx", "t.fits.gz", "t.txt"])
def test_an_unknown_extension_is_refused(tmp_path, name):
    with pytest.raises(GrbrayError, match=r"ends in one of \.ecsv"):
        write_table(Table({"a": [1]}), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def latex(tmp_path):
    table = Table(meta={"simulated": True})
    table["name"] = [r"\input{x} 5% a_b&c", '[é] γ 爆\n$^~#<"`']
    table["flux_ul"] = MaskedColumn([1.23456e-5, 0], mask=[0, 1], unit="1 / (cm2 s)")
    table["dec"] = MaskedColumn([-26.92049, 10], unit="deg")
    table["sigma"] = MaskedColumn([4.26, np.inf], format=".1f")
    write_table(table, tmp_path / "t.tex")
    return tmp_path / "t.tex"


def test_latex_has_units_powers_of_ten_and_escaped_names(latex):
    text = latex.read_text()
    row = r"\textbackslash{}input\{x\} 5\% a\_b\&c & $1.235\times 10^{-5}$ & $-26.920$ & $4.3$ \\"
    assert row in text.splitlines()
    assert r"{[}\'{e}] $\gamma$" in text and r"& \ldots &" in text and "cm^{-2}" in text
    assert text.isascii() and "Simulated data" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_with_no_package(latex):
    document = r"\documentclass{article}\begin{document}\input{t}\end{document}"
    subprocess.run(["pdflatex", "-halt-on-error", "-no-shell-escape", document], cwd=latex.parent, check=True)
