"""Fermi-LAT: its files, cuts, response and download."""
