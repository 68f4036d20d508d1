"""A fitted encoder, as a .catbench file holds it."""

from msgspec import Struct

from catbench.data.schema import Schema
from catbench.encoders.features import Features


class SavedEncoder(Struct):
    schema: Schema
    features: Features
    method: str
    sha256: str  # Of the table that it was fitted on.
