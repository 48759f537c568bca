"""Folders, reruns, and the Ray Data, Tune and Train jobs."""
