"""One pass a file, named as the pass. Each folder in `targets` lists the passes that it runs."""

from .context import Target
from .driver import Lowered, lower
from .options import Alias, Options, PassConfigKey, read_configs, resolve_options
from .plan_memory import memory_table
