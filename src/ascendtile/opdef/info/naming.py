"""From an operator's type to the name of its file and function."""

import re

IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*\Z")


def default_name(op_type: str) -> str:
    """FE's default for `opFile` and `opInterface`: `Conv2DTik` gives `conv2d_tik`.

    A digit, or a capital after the first letter, opens a run that a lower-case letter ends. A capital gets
    an underscore if it opens a run or comes before a lower-case letter.
    """
    name, in_run = "", False
    for index, letter in enumerate(op_type):
        if letter.isupper() and index > 0:
            if not in_run or op_type[index + 1 : index + 2].islower():
                name += "_"
            in_run = True
        elif letter.isdigit():
            in_run = True
        elif letter.islower():
            in_run = False
        name += letter.lower()
    return name


def ascendc_name(op_type: str) -> str:
    """The name that msopgen and Ascend C projects derive: `Conv2DTik` gives `conv2_d_tik`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", op_type).lower()
