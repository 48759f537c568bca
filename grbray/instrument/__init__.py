"""The AGILE-GRID instrument: time, map grid, response, exposure and observations."""
