"""Search every time and direction of an archive."""

from grbray.cli.job import run_job

run_job("scan", __file__)
