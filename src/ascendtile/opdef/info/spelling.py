"""From a section as someone typed it to the entry that they meant."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from ascendtile.diagnostics import Kind, Note, Span
from ascendtile.diagnostics.wording import nearest, printable

from ..findings import Findings
from . import vocabulary
from .entry import TENSOR_GROUP, Entry
from .sections import Line, Section, as_ascii

_KEY = re.compile(r"(?![\[#;]|//)[^.=]{0,256}\.[^.=]{0,256}\Z")
_PLAIN_KEY = re.compile(r"[^\s/]\S*\.\S+\Z")
_AICPU_KEYS = tuple(
    f"opInfo.{key}"
    for key in """engine flagPartial computeCost flagAsync opKernelLib kernelSo functionName workspaceSize
    subTypeOfInferShape flagSupportBlockDim blockDimByIndex formatAgnostic userDefined opsFlag""".split()  # noqa: SIM905
)
_BOOLEANS = ("true", "false")


def to_entry(section: Section, findings: Findings) -> Entry:
    listed = (line.value for line in section.lines if line.key.lower() == "attr.list")
    names = _split(_unquoted(as_ascii(next(listed, ""))))
    attributes = {name.lower(): name for name in names} | {name: name for name in names}
    types = {
        line.key.lower(): line.value.lower() for line in section.lines if line.key.lower().endswith(".type")
    }
    lines: dict[str, Line] = {}
    for written in section.lines:
        is_key = _KEY.match(written.key) and written.key.isprintable()
        if not (is_key and _PLAIN_KEY.match(written.key)):
            cause = f"`{printable(written.key)}` must be `group.key`, with one dot and no blanks"
            (findings.unloadable if is_key else findings.error)(Kind.SYNTAX, cause, written.span)
        if not is_key:
            continue
        key = _spell_key(written.key, attributes, written.span, findings)
        type_ = types.get(f"{key.partition('.')[0].lower()}.type", "")
        line = Line(key, _spell_value(key, written.value, type_), written.span)
        # CANN trims the items of a list by itself.
        if line.value not in (written.value, _with_items_trimmed(written.value)):
            cause = f"CANN needs this value written `{printable(line.value)}`"
            findings.warning(Kind.SYNTAX, cause, written.span)
        if first := lines.get(key):
            report = findings.warning if first.value == line.value else findings.error
            notes = [Note(first.span, "it is first given here")]
            report(Kind.SYNTAX, f"{key} is given twice, which CANN refuses", line.span, notes=notes)
        lines.setdefault(key, line)
    keys = {key: line.value for key, line in lines.items()}
    return Entry(section.name, keys, section.span, {key: line.span for key, line in lines.items()})


def _with_items_trimmed(value: str) -> str:
    return ",".join(item.strip(" \t") for item in value.split(",")) if "," in value else value


@lru_cache(maxsize=256)
def _by_lower_case(words: tuple[str, ...]) -> dict[str, str]:
    return {word.lower(): word for word in words}


def _recased(word: str, words: Iterable[str]) -> str:
    return _by_lower_case(tuple(words)).get(word.lower(), word)


def _spell_key(written: str, attributes: Mapping[str, str], span: Span, findings: Findings) -> str:
    """`attributes` holds the listed names, by themselves and by their lower case."""
    group, _, name = written.partition(".")
    if TENSOR_GROUP.match(group.lower()):
        prefix, known = f"{group.lower()}.", vocabulary.TENSOR_KEYS
    elif group.lower().startswith("attr_"):
        attribute = attributes.get(group[5:]) or attributes.get(group[5:].lower(), group[5:])
        prefix, known = f"attr_{attribute}.", vocabulary.ATTRIBUTE_KEYS
    else:
        prefix, name, known = "", written, vocabulary.OPERATOR_KEYS + _AICPU_KEYS
    name = _recased(name, known)
    if prefix + name != written:
        findings.warning(Kind.NAME, f"CANN knows this key only as `{prefix}{name}`", span)
    elif name not in known and (
        like := _key_like(name, known if prefix else known + _tensor_keys_like(name))
    ):
        cause = f"`{printable(written)}` is kept, but has no known meaning"
        findings.warning(Kind.NAME, cause, span, f"did you mean `{prefix}{like}`?")
    return prefix + name


@lru_cache(maxsize=1024)
def _key_like(name: str, known: tuple[str, ...]) -> str | None:
    return nearest(name, known, cutoff=0.83)


def _tensor_keys_like(key: str) -> tuple[str, ...]:
    number = re.search(r"\d+(?=\.)", key)
    groups = [side + (number[0] if number else "0") for side in ("input", "output")]
    return tuple(f"{group}.{name}" for group in groups for name in vocabulary.TENSOR_KEYS[:5])


def words_for(key: str) -> tuple[str, ...] | None:
    """The words that this key's value, or each item of its list, is chosen from."""
    group, _, name = key.partition(".")
    if TENSOR_GROUP.match(group):
        return {
            "dtype": vocabulary.DTYPES,
            "format": vocabulary.FORMATS,
            "unknownshape_format": vocabulary.FORMATS,
            "paramType": ("required", "optional", "dynamic"),
            "valueDepend": ("required", "optional", "ignore"),
        }.get(name)
    if group.startswith("attr_"):
        return {"type": vocabulary.ATTRIBUTE_TYPES, "paramType": ("required", "optional")}.get(name)
    if key == "op.pattern":
        return vocabulary.PATTERNS
    return _BOOLEANS if name == "flag" and group in vocabulary.FLAGS else None


def is_list(key: str) -> bool:
    return key == "attr.list" or key.endswith((".dtype", ".format", ".unknownshape_format"))


def _spell_value(key: str, written: str, type_: str) -> str:
    """`type_` is that of the attribute which the key describes. Values of unknown keys are not touched."""
    words, (group, _, name) = words_for(key), key.partition(".")
    plain = _unquoted(as_ascii(written).strip())
    if not (plain.isascii() or words):
        plain = _unquoted(written)  # The value is text in another script, so its punctuation is kept.
    if words or key == "attr.list":
        plain = re.split(r"#|//", plain, maxsplit=1)[0]
        return ",".join(
            _recased(item, words or ()) for item in (_split(plain) if is_list(key) else [plain.strip()])
        )
    if group.startswith("attr_") and name in vocabulary.ATTRIBUTE_KEYS:
        if name == "value" and plain.lower() == "all":
            return "all"
        return _unquoted(written) if "str" in type_ else plain.lower() if "bool" in type_ else plain
    if TENSOR_GROUP.match(group) and name in vocabulary.TENSOR_KEYS:
        return _recased(plain, ("all", *_BOOLEANS)) if name in ("shape", "needCompile") else plain
    if key in vocabulary.OPERATOR_KEYS:
        return plain.lower() if name == "flag" else plain
    return plain if key in _AICPU_KEYS else written


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" and text[0] not in text[1:-1]
    return text[1:-1].strip() if is_quoted else text


def _split(text: str) -> list[str]:
    """The items of a list. An empty item between two commas is kept, as it shifts the later positions."""
    bracketed = re.fullmatch(r"\[([^\[\]]*)\]", text.strip())
    text = (bracketed[1] if bracketed else text).strip().rstrip(",;")
    return [_unquoted(item.strip()) for item in re.split("[,;]", text)] if text else []
