"""The values that commands such as `list` and `string` assign to variables."""

import os
import re
from collections.abc import Sequence

from .words import UNKNOWN, Variables, is_doubtful, items, look_up

_COMPUTING = re.compile(
    r"list|string|math|file|execute_process|separate_arguments|aux_source_directory|site_name"
    r"|(?:get|find|check|try)_\w+|cmake_(?:path|host_system_information)"
)


def assignments(name: str, words: Sequence[str], variables: Variables) -> dict[str, str]:
    """The variables that a command sets. If it is not interpreted, any of its words may name one."""
    if not _COMPUTING.fullmatch(name) or name == "find_package":
        return {}
    known = _followed(name, words, variables)
    return {word: UNKNOWN for word in words if word.isidentifier()} if known is None else known


def _followed(name: str, words: Sequence[str], variables: Variables) -> dict[str, str] | None:
    def old(variable: str) -> str:
        return look_up(variable, variables) or ""

    match [name, *words]:
        case ["list", "APPEND", variable, *added]:
            return {variable: ";".join([*items(old(variable)), *added])}
        case ["list", "PREPEND", variable, *added]:
            return {variable: ";".join([*added, *items(old(variable))])}
        case ["list", "REMOVE_DUPLICATES", variable]:
            return {variable: ";".join(dict.fromkeys(items(old(variable))))}
        case ["list", "LENGTH" | "GET" | "FIND" | "JOIN" | "SUBLIST", _, *_, result]:
            return {result: UNKNOWN}
        case ["string", "APPEND", variable, *added]:
            return {variable: old(variable) + "".join(added)}
        case ["string", "CONCAT", result, *parts]:
            return {result: "".join(parts)}
        case ["string", "TOUPPER" | "TOLOWER" as verb, text, result]:
            return {result: text.upper() if verb == "TOUPPER" else text.lower()}
        case _ if is_doubtful("".join(words)):
            return None
        case ["list", "REMOVE_ITEM", variable, *gone]:
            return {variable: ";".join(item for item in items(old(variable)) if item not in gone)}
        case ["string", "REPLACE", before, after, result, *parts]:
            return {result: "".join(parts).replace(before, after)}
        case ["separate_arguments", variable]:
            return {variable: old(variable).replace(" ", ";")}
        case ["get_filename_component", result, path, "DIRECTORY" | "PATH"]:
            return {result: os.path.dirname(path)}
        case ["get_filename_component", result, path, "ABSOLUTE" | "REALPATH"]:
            return {result: os.path.abspath(os.path.join(old("CMAKE_CURRENT_SOURCE_DIR"), path))}
    return None


def parsed_arguments(words: Sequence[str]) -> dict[str, str]:
    """What `cmake_parse_arguments` sets."""
    if len(words) < 4 or words[0] == "PARSE_ARGV":
        prefix, *lists = words[2:] or [""]
        return {f"{prefix}_{keyword}": UNKNOWN for each in lists for keyword in items(each)}
    prefix, (switches, singles, several) = words[0], map(items, words[1:4])
    found = {keyword: ["FALSE"] for keyword in switches}
    current = "UNPARSED_ARGUMENTS"
    for word in words[4:]:
        if word in switches:
            found[word], current = ["TRUE"], "UNPARSED_ARGUMENTS"
        elif word in (*singles, *several):
            current = word
        else:
            found.setdefault(current, []).append(word)
            current = "UNPARSED_ARGUMENTS" if current in singles else current
    unset = dict.fromkeys((f"{prefix}_{keyword}" for keyword in (*singles, *several)), "")
    return unset | {f"{prefix}_{keyword}": ";".join(values) for keyword, values in found.items()}
