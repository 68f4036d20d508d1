"""Dates as people write them, and the numbers that models get from them."""

import numpy as np
import polars as pl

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
    r" ?(?:z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)?)?"
)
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
}
_LAST_SHORT_YEAR = 68  # As in POSIX: 68 is 2068, and 69 is 1969.
_ROUGHLY = r"^(?:[0-9]{1,4}[-/.] ?[0-9]{1,2}(?:$|[-/.])|(?i:.{0,11}(?:" + "|".join(_MONTH_NUMBERS) + ")).*[0-9]{2})"


def read_dates(texts: pl.Series) -> np.ndarray:
    """Two rows of days since 1970: day first, and month first. NaN for no date. Times are taken as written."""
    day_first, month_first = both = np.full((2, len(texts)), np.nan)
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
    return both


def date_part(days: np.ndarray, part: str) -> np.ndarray:
    if part == "days":
        return days
    if part == "hour":
        return np.round(days % 1 * 24, 6)
    if part == "weekday":
        return (np.floor(days) + 3) % 7
    months = np.floor(np.nan_to_num(days)).astype("M8[D]").astype("M8[M]").astype(np.int64)
    return np.where(np.isnan(days), np.nan, months // 12 + 1970 if part == "year" else months % 12 + 1)


def _days(parts: pl.DataFrame, day: str, month: str) -> np.ndarray:
    written = pl.col("year").cast(pl.Int32)
    year = written + pl.when(written > 99).then(0).when(written > _LAST_SHORT_YEAR).then(1900).otherwise(2000)
    numbers = [year, pl.col(month).str.head(3).replace(_MONTH_NUMBERS), pl.col(day).replace("", "1")]
    date = pl.concat_str(numbers, separator="-").str.to_date("%Y-%m-%d", strict=False)
    hour, minute, second = (pl.col(name).cast(pl.Float64).fill_null(0) for name in ("hour", "minute", "second"))
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "pm"))
    return parts.select(date.cast(pl.Int32) + (hour * 3600 + minute * 60 + second) / 86400).to_series().to_numpy()
