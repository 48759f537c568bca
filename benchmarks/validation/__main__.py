"""Print the figures of docs/validation.md: python -m benchmarks.validation [SECTION...]"""

import argparse
import os
from pathlib import Path

from benchmarks.validation import lat, scan, sections
from benchmarks.validation.search import sections as search_sections

SECTIONS = {
    section.__name__.replace("_", "-"): section
    for section in (*search_sections.SECTIONS, *sections.SECTIONS, *lat.SECTIONS, *scan.SECTIONS)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--model", help="for the search and the sensitivities, instead of the shipped model")
    parser.add_argument("--paper-model", help="a trained paper network, for efficiency and drift")
    parser.add_argument("--curves", help="draw the efficiency curves into this folder")
    parser.add_argument("--scale", type=float, default=1, help="times as many searches")
    parser.add_argument("--seed", type=int, default=0, help="for the search's sections")
    parser.add_argument(
        "--reference", type=Path, default=os.environ.get("GRBRAY_REFERENCE_DATA"), help="flight data"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    for section in arguments.sections or [name for name in SECTIONS if name != "bright"]:
        print(f"\n{section}: {SECTIONS[section].__doc__}")
        for labels, row in SECTIONS[section](arguments):
            values = (
                f"{name}: {value:.4g}" if isinstance(value, float) else f"{name}: {value}"
                for name, value in row.items()
            )
            print(f"  {' '.join(map(str, labels)):<48}", " | ".join(values), flush=True)
