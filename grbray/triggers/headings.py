"""What a heading means: the quantity that it names, and the words that qualify it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from grbray.errors import GrbrayError
from grbray.triggers.cells import DEGREES_IN, plain_marks
from grbray.triggers.sheet import Field

SUGGESTION = "name the columns, as in --columns time=NAME,ra=NAME,dec=NAME,error=NAME"

HOURS = ("h", "hr", "hrs", "hour", "hours", "hourangle")
SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(HOURS, 3600.0),
    "ms": 1e-3,
}
CLOCK_WORDS = {"mjd": "MJD", "jd": "JD", "tjd": "TJD", "met": "MET", "agile": "AGILE", "gps": "GPS"}
CLOCK_WORDS |= {"unix": "UNIX", "posix": "UNIX"}
SCALE_WORDS = {"utc": "UTC", "ut": "UTC", "gmt": "UTC", "tt": "TT", "tai": "TAI"}
FRAME_WORDS = {"j2000": "J2000", "icrs": "J2000", "fk5": "J2000", "b1950": "B1950", "fk4": "B1950"}
PERCENTAGE = re.compile(r"\d\d(\.\d+)?%")

# Words that qualify a heading even outside brackets, as in `ra_deg`.
_QUALIFIERS = {*DEGREES_IN, *CLOCK_WORDS, *SCALE_WORDS, *FRAME_WORDS, *HOURS, "hms", "dms", "iso", "isot"}
_QUALIFIERS |= {"s", "sec", "seconds", "ms", "fermi", "tdb", "tcb", "bjd", "hjd", "dmy", "mdy"}
# Applied in turn, to part words that are written as one and to join those that mean one thing.
_RESPELLINGS = {
    r"\bh+[: ]?m+[: ]?s+(\.s+)?\b|\bhh:mm\b": " hms ",
    r"\bd+[: ]?m+[: ]?s+(\.s+)?\b": " dms ",
    r"\by+[-/:. ]m+[-/:. ]d+(t\S*|\b)|\biso[- ]?8601|\bdatime\b": " iso ",
    r"\bd+[-/.]m+[-/.]y+\b": " dmy ",
    r"\bm+[-/.]d+[-/.]y+\b": " mdy ",
    r"(modified )julian (date|day)": " mjd ",
    r"julian (date|day)": " jd ",
    r"arc[ -](min|sec)": r"arc\1",
    r"j? ?2000(\.0*)?(?!\d)": " j2000 ",
    r"(?<!j)b? ?1950(\.0*)?(?!\d)": " b1950 ",
    r"(?<=[a-z0])(utc|mjd|deg|icrs|arcmin|arcsec)\b": r" \1",
    r"\b(unix|gps|utc|mjd)(?=time)": r"\1 ",
    r"(\d\d(?:\.\d+)?) ?(%|percent|pct)( ?(c\.?l\.?|c\.?i\.?|conf\w*|cont\w*)(?!\w))?": r" \1% ",
    r"(?:\b|(?<=err)|(?<=error)|(?<=radius)|(?<=unc)|(?<=\br))(50|68|90|95|99)(?![\w%.])": r" \1% ",
    r"/(?= ?(deg|arc|rad|s\b|d\b))": "(",
}
_WORD = re.compile(r"\d\d(?:\.\d+)?%|[^\W_]+|[°'\"%+]")

# Matched against a heading without its qualifiers and punctuation. Earlier spellings are preferred.
_SPELLINGS = {
    "name": (
        "name",
        "(grb|burst|source|trigger|event|object)name",
        "grb|burst",
        "(trigger|grb)?id|source|event",
    ),
    "time": ("(trig|trigger|burst|grb|event)time|ttrig(ger)?", "time|t0|datetime|timestamp|", "trigger"),
    "date": ("(trig|trigger|burst|grb|event|discovery)?date",),
    "ra": ("ra|rightascension",),
    "dec": ("decl?|de|declination",),
    "l": ("l|glon|lii|gal(actic)?(l|lon|long|longitude)",),
    "b": ("b|glat|bii|gal(actic)?(b|lat|latitude)",),
    "error": (
        "(pos|position|loc)?(err|error|unc|uncertainty)rad(ius)?",
        "(pos|position|positional|loc|locali[sz]ation|radec)?(err|error|unc|uncertainty)|e(rr)?pos",
        "radius",
    ),
    "containment": ("(error)?containment(probability)?|conf(idence)?(level)?|cl",),
    "time_uncertainty": ("((trigger)?time|t0?)(uncertainty|unc|err|error)",),
    "position_source": ("positionsource",),
    "error_assumed": ("errorassumed",),
    "sources": ("sources",),
    "skymap": (),
    "ignore": (),
}
_UCDS = {"pos.eq.ra": "ra", "pos.eq.dec": "dec", "time.epoch": "time", "meta.id;meta.main": "name"}
_UCDS |= {"pos.eq.ra;meta.main": "ra", "pos.eq.dec;meta.main": "dec"}
_ROLE_NAMES = {"error_radius": "error", "radius": "error", "err": "error", "trigger_time": "time"}
_ROLE_NAMES |= {"error_containment": "containment", "glon": "l", "glat": "b"}


@dataclass(frozen=True)
class Column:
    index: int
    field: Field
    stem: str
    words: tuple[str, ...]  # that qualify it
    rank: int = 0  # of its spelling

    @property
    def heading(self) -> str:
        return self.field.heading

    def qualified(self, words: tuple[str, ...]) -> "Column":
        return replace(self, words=self.words + words)

    def meaning(self, known: Mapping[str, object]) -> list:
        return list(dict.fromkeys(known[word] for word in self.words if word in known))

    def require_only(self, known: Collection[str], role: str) -> None:
        for word in self.words:
            if word not in known and not (role == "error" and PERCENTAGE.fullmatch(word)):
                raise self.refusal(f"cannot use '{word}'", role)

    def refusal(self, cause: str, role: str) -> GrbrayError:
        example = {"time": "MJD TT", "error": "arcmin 90%", "time_uncertainty": "s"}.get(role, "deg J2000")
        return GrbrayError(
            f"{cause} in the column '{self.heading}': say what it holds, "
            f"as in --columns '{role}={self.heading}:{example}'"
        )


def qualifiers(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(_respelt(text)))


def _respelt(text: str) -> str:
    text = plain_marks(text).lower().replace("_", " ")
    for pattern, replacement in _RESPELLINGS.items():
        text = re.sub(pattern, replacement, text)
    return text


@lru_cache(maxsize=4096)
def _parse(heading: str) -> tuple[str, tuple[str, ...]]:
    outside, *bracketed = re.split(r"[(\[]", _respelt(heading[:200]), maxsplit=1)
    words = _WORD.findall(outside)
    # Outside brackets, `rad` after an error is its radius.
    known = _QUALIFIERS - ({"rad"} if re.search("err|unc", outside) else set())
    stated = [word for word in words if word in known or PERCENTAGE.fullmatch(word)]
    stem = "".join(word for word in words if word not in stated)
    names_clock = any(
        word in CLOCK_WORDS or word in SCALE_WORDS or word in ("iso", "isot") for word in stated
    )
    if names_clock and stem in ("t", "trig", "trigger", "event", "burst", "grb"):
        stem = "triggertime"
    return stem or ("" if names_clock else "?"), (*stated, *_WORD.findall("".join(bracketed)))


def columns_of(fields: list[Field]) -> list[Column]:
    return [column_of(index, field) for index, field in enumerate(fields)]


def column_of(index: int, field: Field) -> Column:
    stem, words = _parse(field.heading)
    unit = field.unit.strip('"') or field.unit  # VizieR quotes its notations
    return Column(index, field, stem, (*words, *qualifiers(unit if len(unit) < 3 else unit.strip("'"))))


def roles_of(columns: list[Column]) -> dict[str, list[Column]]:
    """The columns that could play each role, the likeliest first."""
    found: dict[str, list[Column]] = {}
    for role, spellings in _SPELLINGS.items():
        for rank, spelling in enumerate(spellings):
            if matching := [replace(one, rank=rank) for one in columns if re.fullmatch(spelling, one.stem)]:
                found.setdefault(role, []).extend(matching)
    taken = {column.index for matching in found.values() for column in matching}
    for role in dict.fromkeys(_UCDS.values()):
        marked = [one for one in columns if _UCDS.get(one.field.ucd) == role and one.index not in taken]
        if marked and role not in found:
            found[role] = [one for one in marked if "meta.main" in one.field.ucd] or marked
    return found


@dataclass(frozen=True)
class Choices:
    """The columns that a user has named: each role with `HEADING` or `HEADING:QUALIFIERS`."""

    named: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, columns: str | Mapping[str, str] | None) -> "Choices":
        if isinstance(columns, str):
            pairs = [
                part.partition("=")[::2] for part in re.split(r",(?=\s*\w+\s*=)", columns) if part.strip()
            ]
        elif isinstance(columns, Mapping | None):
            pairs = [(str(role), str(heading)) for role, heading in (columns or {}).items()]
        else:
            raise GrbrayError(f"columns must be text or a mapping: {SUGGESTION}")
        named = [(_ROLE_NAMES.get(key := role.strip().lower(), key), text.strip()) for role, text in pairs]
        roles = [role for role, _ in named]
        for role, heading in named:
            if role not in _SPELLINGS or not heading or (role != "ignore" and roles.count(role) > 1):
                raise GrbrayError(
                    f"cannot use '{role}={heading}' in --columns: write ROLE=HEADING for ignore, or at most "
                    "once for name, time, date, ra, dec, l, b, error, containment or time_uncertainty"
                )
        return cls(tuple(named))

    def among(self, columns: list[Column]) -> dict[str, list[Column]] | None:
        """The named columns by role, or None unless this table has them all."""
        found: dict[str, list[Column]] = {}
        for role, text in self.named:
            if not (matching := _called(text, columns)):
                heading, _, stated = text.rpartition(":")
                plain = [replace(one, field=_undeclared(one.field)) for one in _called(heading, columns)]
                matching = [replace(one, words=qualifiers(stated)) for one in plain if heading]
            if not matching:
                return None
            found.setdefault(role, []).extend(matching)
        return found


def _called(text: str, columns: list[Column]) -> list[Column]:
    wanted = " ".join(text.lower().split())
    return (
        [one for one in columns if one.heading == text]
        or [one for one in columns if " ".join(one.heading.lower().split()) == wanted]
        or [one for one in columns if one.field.bare == wanted]
    )


def _undeclared(field: Field) -> Field:
    return Field(field.heading, resolution=field.resolution)
