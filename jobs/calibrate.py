"""Find a model's thresholds from background maps."""

from grbray.cli.job import run_job

run_job("calibrate", __file__)
