"""The way users name a method or a model: `hash`, `hash(buckets=64)` or `package:Class(alpha=2)`."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from catbench.base.errors import CatbenchError

_SPEC = re.compile(r"\s*([\w.:-]+)\s*(\(.*\))?\s*", re.DOTALL)
_WORDS = {"true": True, "false": False, "null": None, "none": None}


@dataclass(frozen=True)
class Spec:
    label: str
    name: str
    params: dict[str, Any] = field(default_factory=dict)

    @property
    def imported(self) -> bool:
        return ":" in self.name


@dataclass(frozen=True)
class Range:
    """Where `tune` looks for one parameter. The type of `low` is the type of its values."""

    low: float
    high: float
    log: bool = True
    # The value that stands for leaving it out. Without one, it is searched only where our defaults set it.
    unset: float | None = None

    def nearest(self, value: float) -> float:
        """In the range, and to three digits."""
        value = min(max(value, self.low), self.high)
        return float(f"{value:.3g}") if isinstance(self.low, float) else type(self.low)(round(value))


def parse_spec(text: str, configured: Mapping[str, Mapping[str, Any]] | None = None) -> Spec:
    """Parameters in brackets win over those in the config's `[parameters.NAME]` table."""
    found = _SPEC.fullmatch(text)
    if not found:
        raise CatbenchError(f"Cannot read '{text}'. Write a name, or a name with parameters: hash(buckets=64).")
    name = found[1] if ":" in found[1] else found[1].lower()
    params = dict((configured or {}).get(name, {})) | _parameters(text, found[2] or "()")
    return Spec(name + (found[2] or ""), name, params)


def split_specs(text: str, separator: str = ",") -> list[str]:
    """Split at the separators that stand outside brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def _parameters(text: str, brackets: str) -> dict[str, Any]:
    try:
        call = ast.parse("f" + brackets, mode="eval").body
        if not isinstance(call, ast.Call) or call.args or not all(word.arg for word in call.keywords):
            raise ValueError(text)
        return {str(word.arg): _literal(word.value) for word in call.keywords}
    except SyntaxError, ValueError, TypeError:
        raise CatbenchError(
            f"Cannot read the parameters of '{text}'. Write them as name=value, with plain numbers, text or lists."
        ) from None


def _literal(node: ast.expr) -> Any:
    # A shell strips quotes, so a bare word is text.
    return _WORDS.get(node.id.lower(), node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)
