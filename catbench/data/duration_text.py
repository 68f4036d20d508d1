"""Clock times and durations as people and programs write them, in seconds."""

import numpy as np
import polars as pl

# The unit of a column of these. A short clock, such as 12:30, is hours and minutes or minutes and seconds.
HOURS_MINUTES, MINUTES_SECONDS = "h:mm", "m:ss"
TIME_UNITS = (HOURS_MINUTES, MINUTES_SECONDS)

_SECONDS_IN = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_WORDS = {"days": "d|days?", "hours": "h|hrs?|hours?", "minutes": "m|mins?|minutes?", "seconds": "s|secs?|seconds?"}
# 1h 30min, and ISO's P1DT2H.
_WORDED = "^(?P<sign>-)?p?" + "".join(
    rf"t?(?:(?P<{name}>[0-9]+(?:\.[0-9]+)?) ?(?:{words})\.?,? ?)?" for name, words in _WORDS.items()
)
# In pandas's and Python's -1 days +23:00:00, the sign belongs to the days alone.
_CLOCK = (
    r"^(?:(?P<days>-?[0-9]+) ?(?:d|days?),? \+?|(?P<sign>-))?(?P<first>[0-9]{1,4}):(?P<second>[0-5][0-9])"
    r"(?::(?P<third>[0-5][0-9]))?(?P<fraction>[.,][0-9]+)? ?(?:(?P<half>[ap])\.?m\.?)?$"
)
_ROUGHLY = r"(?i)^-?(?:[0-9]{1,4}:[0-5]|p?t?[0-9.]+ ?[dhms])"


def read_durations(texts: pl.Series) -> np.ndarray:
    """One row for each of TIME_UNITS. NaN for no time. A clock time is the time since midnight."""
    both = np.full((2, len(texts)), np.nan)
    if len(likely := texts.str.contains(_ROUGHLY).arg_true().to_numpy()):
        lower = texts.gather(likely).str.to_lowercase()
        worded, clock = (lower.str.extract_groups(form).struct.unnest() for form in (f"{_WORDED}$", _CLOCK))
        spelled_out = worded.select(_signed(_sum_of_parts())).to_series()
        for row, unit in zip(both, TIME_UNITS, strict=True):
            row[likely] = clock.select(_signed(_on_the_clock(unit))).to_series().fill_null(spelled_out).to_numpy()
    return both


def _number(name: str) -> pl.Expr:
    return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64)


def _signed(seconds: pl.Expr) -> pl.Expr:
    return pl.when(pl.col("sign").is_null()).then(seconds).otherwise(-seconds)


def _sum_of_parts() -> pl.Expr:
    parts = [_number(name) * seconds for name, seconds in _SECONDS_IN.items()]
    return pl.when(pl.coalesce(parts).is_not_null()).then(pl.sum_horizontal(parts))


def _on_the_clock(unit: str) -> pl.Expr:
    first, half = _number("first"), pl.col("half")
    first = pl.when(half.is_null()).then(first).otherwise(first % 12 + 12 * (half == "p"))
    short = pl.col("third").is_null() & half.is_null() & pl.col("days").is_null()
    in_minutes = short & (pl.col("fraction").is_not_null() | (unit == MINUTES_SECONDS))
    whole = (first * 60 + _number("second")) * pl.when(in_minutes).then(1).otherwise(60)
    return whole + pl.sum_horizontal(_number("days") * _SECONDS_IN["days"], _number("third"), _number("fraction"))
