"""Simulate maps on CPU nodes."""

from grbray.cli.job import run_job

run_job("simulate", __file__)
