"""Numbers as people write them: with thousands marks, decimal commas, currencies and units."""

import polars as pl

# A leading zero, more digits than a float holds, or an E where no number has one (10E4): the digits are a label.
DIGIT_LABEL = r"^(?:0[0-9]+|[0-9]{16,}|(?:0|[0-9]{2,})[eE][0-9]+)$"

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|(?:USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|CNY|SEK|NOK|DKK|PLN|BRL|Rs\.?|kr\.?))"
_AMOUNT = (
    rf"^(?:(?P<limit>[<>]=?|[≤≥]) ?)?(?P<open>\()?(?P<sign>[-+])?(?P<currency>{_CURRENCY})? ?(?P<late_sign>-)?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?P<power>[eE][-+]?[0-9]+)?"
    r"(?P<or_more>\+)?(?P<gap> )?(?P<unit>[\p{L}\p{Sc}%‰°℃℉][\p{L}/°²³.]*[23]?|sq\.? ?(?:ft|m)\.?)?(?P<close>\))?$"
)
_PLAIN_FORMS = {chr(0xFF10 + digit): str(digit) for digit in range(10)} | {
    "．": ".",
    "，": ",",
    "−": "-",
    "’": "'",
    "\xa0": " ",
    "\u202f": " ",
    "\u2009": " ",
}


def read_amounts(texts: pl.Series) -> pl.DataFrame:
    """Each text's value with a decimal point and with a decimal comma, and what else Amounts holds."""
    parts = texts.str.replace_many(_PLAIN_FORMS).str.extract_groups(_AMOUNT).struct.unnest()
    bracketed = pl.col("open").is_not_null()
    negative = bracketed | (pl.coalesce("sign", "late_sign") == "-").fill_null(False)
    sign = pl.when(bracketed == pl.col("close").is_not_null()).then(pl.when(negative).then(-1.0).otherwise(1.0))
    return parts.select(
        point=sign * _value(".", ","),
        comma=sign * _value(",", "."),
        unit=pl.concat_str("currency", "unit", ignore_nulls=True).str.to_lowercase(),
        glued=(pl.col("gap").is_null() & pl.col("unit").str.contains(r"^\p{L}")).fill_null(False),
        limit=pl.coalesce("limit", "or_more").is_not_null(),
    )


def is_currency(unit: str) -> bool:
    return bool(pl.Series([unit]).str.contains(f"(?i)^{_CURRENCY}$").item())


def _value(decimal: str, thousands: str) -> pl.Expr:
    mark = f"[{thousands}' ]"
    # Groups of two are the Indian way: 12,34,567.
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+{mark}[0-9]{{3}}"
    digits = pl.col("digits")
    plain = digits.str.replace_all(mark, "").str.replace(",", ".", literal=True) + pl.col("power").fill_null("")
    return pl.when(digits.str.contains(rf"^(?:{whole})(?:[{decimal}][0-9]+)?$")).then(
        plain.cast(pl.Float64, strict=False)
    )
