"""The operator information library: what each implementation accepts, as `.ini` and JSON files state it."""

from .entry import Combination, Entry, Form
from .ini_format import to_ini
from .json_format import to_json
from .prototype import Attribute, Port, Presence, Prototype
from .reading import read_entries
