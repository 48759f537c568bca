"""AGILE-GRID: its files, cuts, response and download."""
