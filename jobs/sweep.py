"""Try architectures, several to a GPU."""

from grbray.cli.job import run_job

run_job("sweep", __file__)
