"""Flags and barriers that keep a core's statements in the order of the text, whatever they touch."""

import re

_PIPES = ("V", "MTE2", "MTE3")
_BARRIER = ["T.barrier_all()"]
_ELEMENT = re.compile(r"[xO]\w*\d\[[^:]*\]")
_ELEMENT_AS_INDEX = re.compile(r"\[[^\]]*\[")


def barriers(text, flag_id):
    """The lines that go before a statement, and those that go after it."""
    return [], _BARRIER


def flags_to_scalar(text, flag_id):
    """The scalar unit waits for each statement, and so issues nothing meanwhile."""
    pipe = _pipe(text)
    return [], _flag(pipe, "S", flag_id) if pipe else _BARRIER


def flags_between_pipes(text, flag_id):
    """Each pipe waits for each statement. The scalar unit runs ahead, unless it is to touch memory."""
    if not (pipe := _pipe(text)):
        return _BARRIER, _BARRIER
    reads_element = (_ELEMENT_AS_INDEX if "T.Parallel" in text else _ELEMENT).search(text)
    flags = [line for other in _PIPES if other != pipe for line in _flag(pipe, other, flag_id)]
    return _BARRIER * bool(reads_element), [f'T.pipe_barrier("{pipe}")', *flags]


def _flag(source, target, flag_id):
    return [f'T.{side}_flag("{source}", "{target}", {flag_id})' for side in ("set", "wait")]


def _pipe(text):
    """The one on which a vector core seems to do all of a statement, if there is one."""
    if "T.Parallel" in text:
        return None if re.search(r"[AO]\w*\d", text) else "V"
    if re.match(r"T\.copy\([AO]", text):
        return "MTE2"
    if re.match(r"T\.(copy\(x\d+(\[.*\])?, O\w+\[.*\]\)$|tile\.atomic_add)", text):
        return "MTE3"
    return "V" if text.startswith("T.") else None
