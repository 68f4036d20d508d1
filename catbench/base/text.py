"""Wording helpers, and the guards that keep users' text from acting as anything but text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from os.path import commonprefix

# Control characters (terminal escapes among them) and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str, keep: str = "") -> str:
    """Control characters, except those in `keep`, are spelled out as Python would."""
    return _UNPRINTABLE.sub(
        lambda found: found[0] if found[0] in keep else found[0].encode("unicode_escape").decode(), text
    )


def spreadsheet_safe(text: str) -> str:
    """Stop a spreadsheet from running the text as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def listed(items: Iterable[object], most: int = 8) -> str:
    names = [str(item) for item in items]
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def shortened(text: str, longest: int) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def short_names(names: Iterable[str], longest: int) -> dict[str, str]:
    """Names that would look alike once shortened lose their common start instead, or else stay whole."""
    alike = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[shortened(name, longest)].append(name)
    found = {}
    for short, group in alike.items():
        start = len(commonprefix(group))  # noqa: RUF071
        for name in group:
            found[name] = short if len(group) == 1 else shortened(f"…{name[start:]}", longest)
    uses = Counter(found.values())
    return {name: short if uses[short] == 1 else name for name, short in found.items()}


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def byte_size(size: float) -> str:
    for unit, factor in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= factor:
            return f"{size / factor:.{0 if size >= 10 * factor else 1}f} {unit}"
    return f"{size:.0f} B"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.{0 if seconds >= 10 else 1}f} s"
    return f"{seconds * 1000:.{0 if seconds >= 0.01 else 1}f} ms"


def rounded(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
