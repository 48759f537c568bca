"""The command line as the manual gives it, and what the terminal must not leave unsaid."""

import re
import shlex
from pathlib import Path

import pytest
import typer

import grbray
from grbray.cli import app
from grbray.simulation.demo import write_demo
from grbray.tables import read_table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def parse(command, words):
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    return command.make_context("grbray", words)


def test_every_command_line_in_the_manual_parses():
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", "")
    lines = re.findall(r"^ *grbray ([a-z-]+ .*--.*)", text, re.MULTILINE)
    assert len(lines) > 30
    for line in lines:
        parse(typer.main.get_command(app), shlex.split(line, comments=True))


@each_page
def test_links_lead_to_a_file_and_its_heading(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_list_of_commands_cuts_no_summary_short(cli):
    for group in ((), ("study",)):
        assert "...\n" not in cli(*group, "--help")[1].partition("Commands:")[2]


def test_a_notebook_can_complete_the_public_names():
    assert set(grbray.__all__) <= set(dir(grbray))


def test_a_lone_result_says_what_is_simulated_and_what_was_set_aside(cli, tmp_path):
    (trigger,) = read_table(write_demo(tmp_path / "archive", hours=7, n_triggers=1))
    rows = f"time,ra,dec\n{trigger['trigger_time']},{trigger['ra']},{trigger['dec']}\nsoon,1,2\n"
    (tmp_path / "mine.csv").write_text(rows)
    where = "--archive", tmp_path / "archive", "--out", tmp_path / "out"
    status, printed = cli("search", tmp_path / "mine.csv", *where, "--window", "-4:200")
    assert status == 0
    assert "(simulated archive)" in printed and "were set aside: 1;" in printed
    assert re.search(r"flux_ul +[\d.e-]+ 1 / \(s cm2\)", printed)
