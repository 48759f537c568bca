"""What `grbray.observe` plots."""

import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import QTable
from matplotlib.figure import Figure


def observation_figure(
    photons: QTable, exposure: QTable, centre: tuple[float, float], radius: float, title: str
) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    figure.suptitle(title)
    sky, live = figure.subplots(1, 2, width_ratios=[1, 1.7])
    time, energy = photons["time"].value, photons["energy"].value
    east, north = SkyCoord(*centre, unit="deg").spherical_offsets_to(SkyCoord(photons["ra"], photons["dec"]))
    sky.scatter(east.deg, north.deg, 10 * np.sqrt(energy / 100), "tab:blue", alpha=0.7, linewidths=0)
    sky.plot(0, 0, "+", color="darkgreen", markersize=14)
    sky.set(
        xlim=(radius, -radius), ylim=(-radius, radius), aspect=1, xlabel="East (deg)", ylabel="North (deg)"
    )
    sky.set_title(f"RA {centre[0]:.2f}°, Dec {centre[1]:+.2f}°")

    start, stop, area = (exposure[name].value for name in ("start", "stop", "area"))
    live.fill_between(
        np.repeat(np.column_stack([start, stop]), 2), np.outer(area, [0, 1, 1, 0]).ravel(), color="0.85", lw=0
    )
    live.set(xlabel="Seconds after the trigger", ylabel="Effective area (cm², grey)", ylim=(0, None))
    arrivals = live.twinx()
    arrivals.scatter(time, energy, 12, "tab:blue")
    arrivals.set(yscale="log", ylim=(80, 1.5 * energy.max(initial=1e4)), ylabel="Energy (MeV)")
    return figure
