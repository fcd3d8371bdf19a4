"""Random input for the file parsers. `python -m tests.parser_fuzz --help` runs any number of cases."""
