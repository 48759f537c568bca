"""Every stage, from simulation to the report."""

from grbray.cli.job import run_job

run_job("run", __file__)
