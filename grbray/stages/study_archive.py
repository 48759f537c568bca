"""From an archive to the observing conditions that the simulator draws maps for."""

from astropy.table import Table

from grbray import storage
from grbray.archive import Archive
from grbray.instruments.agile.response import load_response
from grbray.maps.make import require_field
from grbray.maps.survey import observing_conditions, survey_field
from grbray.report.archive_study import background_distribution, exposure_distribution, exposure_pattern
from grbray.report.figures import FigureFolder
from grbray.sky.time import Instant
from grbray.stages.records import provenance
from grbray.tables import write_table


def study_archive(
    archive: Archive | storage.Location,
    out: storage.Location,
    l: float = 45,
    b: float = 30,
    tmin: object = None,
    tmax: object = None,
    dispersion: bool = True,
    irf: str | None = None,
) -> Table:
    """Write the tables, the figures and `conditions.ecsv` into `out`, and return the conditions' one row.

    The times are anything that `Instant.parse` reads. By default the study spans the whole archive.
    """
    field = require_field(l, b)
    archive = archive if isinstance(archive, Archive) else Archive(archive)
    start = archive.extent()[0] if tmin is None else Instant.parse(tmin).agile
    stop = archive.extent()[1] if tmax is None else Instant.parse(tmax).agile
    response = load_response(irf)
    survey = survey_field(archive, field, start, stop, response, dispersion)
    conditions = observing_conditions(survey)
    configuration = {
        "l": field.l,
        "b": field.b,
        "start": str(Instant(start)),
        "stop": str(Instant(stop)),
        "dispersion": dispersion,
        "response": {"name": response.name, "digest": response.digest},
    }
    origin = provenance(configuration=configuration, inputs=[archive.name], simulated=archive.is_simulated)
    for draw in (exposure_pattern, exposure_distribution, background_distribution):
        FigureFolder(out, origin).save(draw.__name__, draw, survey)
    tables = {"pattern": survey.pattern, "exposures": survey.exposures, "backgrounds": survey.backgrounds}
    for name, table in (tables | {"conditions": conditions}).items():
        table.meta.update(origin)
        write_table(table, storage.join(out, f"{name}.ecsv"))
    return conditions
