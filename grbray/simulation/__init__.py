"""Simulated photons, pointing histories and maps."""
