"""Dates as people write them, and the numbers that models get from them."""

import numpy as np
import polars as pl

from catbench.data.schema import POSIX_FIRST_YEAR

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {name[:3]: str(number) for number, name in enumerate(_MONTHS, 1)}
_MONTH = rf"(?:{'|'.join((*_MONTHS, 'sept', *_MONTH_NUMBERS))})\.?"
_DAY, _YEAR = r"(?P<day>[0-9]{1,2})", r"(?P<year>[12][0-9]{3}|[0-9]{2})"
_FULL_YEAR = r"(?P<year>[12][0-9]{3}|9999)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<zone_sign>[-+])(?P<zone_hour>[0-9]{2})(?::?(?P<zone_minute>[0-9]{2}))?)?)?"
)
COMPACT_DATE = r"(?P<year>(?:19|20)[0-9]{2})(?P<month>[01][0-9])(?P<day>[0-3][0-9])(?:\.0)?"
# With each form, whether its day and month could be the other way round.
_FORMS = {
    rf"{_FULL_YEAR}[-/.](?P<month>[0-9]{{1,2}}|{_MONTH})[-/.]{_DAY}": False,
    rf"{_DAY}[-/](?P<month>[0-9]{{1,2}})[-/]{_YEAR}": True,
    rf"{_DAY}\. ?(?P<month>[0-9]{{1,2}})\. ?{_FULL_YEAR}": True,
    r"(?P<day>[0-9]{2})\.(?P<month>[0-9]{2})\.(?P<year>[0-9]{2})": True,  # Fewer digits would be a version number.
    rf"{_WEEKDAY}{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>{_MONTH}),?[-/ ]?{_YEAR}": False,
    rf"{_WEEKDAY}(?P<month>{_MONTH})[-/ ]{_DAY}(?:st|nd|rd|th)?,?[-/ ]{_YEAR}": False,
    r"(?P<year>(?:19|20)[0-9]{2})-(?P<month>0[1-9]|1[0-2])(?P<day>)": False,
    rf"(?P<month>{_MONTH})[- ]{_FULL_YEAR}(?P<day>)": False,
    COMPACT_DATE: False,
}
_ROUGHLY = (
    r"^(?:[0-9]{1,4}[-/.] ?[0-9]{1,2}(?:$|[-/.])|(?:19|20)[0-9]{6}(?:$|[^0-9])"
    r"|(?i:.{0,11}(?:" + "|".join(_MONTH_NUMBERS) + ")).*[0-9]{2})"
)
# From 1901 to 2099, every hundred years have this many days.
_CENTURY_DAYS, _EARLIEST_FIRST_YEAR, _LATEST_FIRST_YEAR = 36525, 1901, 2000
# A run of two-digit years whose middle would fall after this lies in the past instead.
_LATEST_MIDDLE_YEAR = 2040
# With no longer stretch of years unused, nothing shows where the run starts, and it is taken to end about now.
_SHORTEST_BREAK, _FIRST_YEAR_IF_UNBROKEN = 5, 1931
# Spreadsheets count days from the end of 1899. Only five digits, 1927 to 2099, are taken for such a count.
_SERIAL_OF_1970, _FIRST_SERIAL, _LAST_SERIAL = 25569, 10_000, 73_050


def read_dates(texts: pl.Series) -> np.ndarray:
    """Four rows: days since 1970, day first and month first, then as `Dates.offset` and `short_year`."""
    day_first, month_first, offset, short_year = found_in = np.full((4, len(texts)), np.nan)
    left = texts.str.contains(_ROUGHLY).arg_true().to_numpy()
    for form, swaps in _FORMS.items():
        if not len(left):
            break
        parts = texts.gather(left).str.to_lowercase().str.extract_groups(f"^{form}{_TIME}$").struct.unnest()
        fits = parts["year"].is_not_null().to_numpy()
        if fits.any():
            parts, found, left = parts.filter(fits), left[fits], left[~fits]
            day_first[found] = _days(parts, "day", "month")
            month_first[found] = _days(parts, "month", "day") if swaps else day_first[found]
            offset[found], short_year[found] = parts.select(_offset(), _short_year()).to_numpy().T
    return found_in


def serial_days(numbers: np.ndarray) -> np.ndarray:
    """Days since 1970, for the numbers that could be a spreadsheet's dates."""
    return np.where((numbers >= _FIRST_SERIAL) & (numbers <= _LAST_SERIAL), numbers - _SERIAL_OF_1970, np.nan)


def first_year(short_years: np.ndarray) -> int:
    """Where to start the hundred years, so that these stay one unbroken run with room on both sides."""
    years = np.unique(short_years[~np.isnan(short_years)]).astype(int)
    if not len(years):
        return POSIX_FIRST_YEAR
    breaks = np.diff(years, append=years[0] + 100)
    widest = int(breaks.max())
    if widest < _SHORTEST_BREAK:
        return _FIRST_YEAR_IF_UNBROKEN
    middle = 2000 + (int(years[breaks.argmax()]) - (100 - widest) // 2) % 100
    middle -= 100 if middle > _LATEST_MIDDLE_YEAR else 0
    return min(max(middle - 50, _EARLIEST_FIRST_YEAR), _LATEST_FIRST_YEAR)


def century_shift(short_years: np.ndarray, first: int) -> np.ndarray:
    """The days to add to dates as they were read, for two-digit years to start at `first`."""
    wanted, read = (start + (short_years - start) % 100 for start in (first, POSIX_FIRST_YEAR))
    return np.nan_to_num(wanted - read) / 100 * _CENTURY_DAYS


def date_part(days: np.ndarray, part: str) -> np.ndarray:
    if part == "days":
        return days
    if part == "hour":
        return np.round(days % 1 * 24, 6)
    if part == "weekday":
        return (np.floor(days) + 3) % 7
    months = np.floor(np.nan_to_num(days)).astype("M8[D]").astype("M8[M]").astype(np.int64)
    return np.where(np.isnan(days), np.nan, months // 12 + 1970 if part == "year" else months % 12 + 1)


def _offset() -> pl.Expr:
    hours = pl.col("zone_hour").cast(pl.Float64) + pl.col("zone_minute").cast(pl.Float64).fill_null(0) / 60
    return (pl.when(pl.col("zone_sign") == "-").then(-hours).otherwise(hours) / 24).alias("offset")


def _short_year() -> pl.Expr:
    return pl.when(pl.col("year").str.len_bytes() == 2).then(pl.col("year").cast(pl.Float64))


def _days(parts: pl.DataFrame, day: str, month: str) -> np.ndarray:
    written = pl.col("year").cast(pl.Int32)
    year = pl.when(written > 99).then(written).otherwise(POSIX_FIRST_YEAR + (written - POSIX_FIRST_YEAR) % 100)
    numbers = [year, pl.col(month).str.head(3).replace(_MONTH_NUMBERS), pl.col(day).replace("", "1")]
    date = pl.concat_str(numbers, separator="-").str.to_date("%Y-%m-%d", strict=False)
    hour, minute, second = (pl.col(name).cast(pl.Float64).fill_null(0) for name in ("hour", "minute", "second"))
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "pm"))
    return parts.select(date.cast(pl.Int32) + (hour * 3600 + minute * 60 + second) / 86400).to_series().to_numpy()
