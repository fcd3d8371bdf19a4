"""The `ascendtile` command."""
