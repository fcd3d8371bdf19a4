"""The passes that make a plain kernel fast. None changes a result, and each has a `PassConfigKey`."""
