"""Train a network, on GPUs if it is large and the cluster can have them."""

from grbray.cli.job import run_job

run_job("train", __file__)
