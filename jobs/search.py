"""Search the archive at each trigger of a catalogue."""

from grbray.cli.job import run_job

run_job("search", __file__)
