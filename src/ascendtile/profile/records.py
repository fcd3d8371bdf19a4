"""Reads the record of a launch, which `record.cpp` or `counter.cpp` in `emulator/src/timing` writes."""

from collections.abc import Collection
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ascendtile.diagnostics import Span
from ascendtile.emulator import SourceMap
from ascendtile.emulator.reports import Origin
from ascendtile.emulator.timing import MODEL
from ascendtile.hardware import SEPARATE_CORES, Chip, Core, Memory, Pipe

from .counts import Counted, Counts, TensorBytes
from .figures import Buffer, CoreTimes, Instructions, Tensor, Traffic
from .profile import Profile

Json = dict[str, Any]


def resolve_record(record: Json, source_map: SourceMap, name: str, outputs: Collection[str] = ()) -> Json:
    """The record in the user's terms: their lines in place of generated C++, and their buffers' names."""
    entries, outline = record["entries"], source_map.outline()

    def located(entry: Json) -> Json:
        span = source_map.span(entry["file"], entry["line"])
        entry = {**entry, "file": span.file if span else "", "line": span.line if span else 0}
        if outline:
            is_automatic = entry["is_sync"] and span not in outline.barriers
            entry |= {"in_loop": span in outline.looped, "is_automatic": is_automatic}
            entry["is_optimised"] = span in outline.optimised
        return entry

    def named(use: Json) -> Json:
        place = Memory[use["memory"]], use["address"], entries[use["entry"]]["line"]
        name = source_map.tensor(*place)
        return use if name == SourceMap().tensor(*place) else {**use, "name": name}

    resolved = {"entries": list(map(located, entries)), "uses": list(map(named, record.get("uses", ())))}
    tensors = [{**it, "is_output": it["name"] in outputs} for it in record["tensors"]]
    if outline and outline.origin:
        record = {**record, "origin": _origin_json(outline.origin)}
    return {**record, **resolved, "tensors": tensors, "name": name, "is_tilelang": outline is not None}


def _origin_json(origin: Origin) -> Json:
    cut = origin.cut_at
    return {"can_be_tuned": origin.can_be_tuned, "cut_at": cut and {"file": cut.file, "line": cut.line}}


def _read_origin(origin: Json) -> Origin:
    return Origin(origin["can_be_tuned"], origin["cut_at"] and Span(**origin["cut_at"]))


def read_record(record: Json, chip: Chip, events: np.ndarray | None = None) -> Profile | Counts:
    return read_times(record, chip, events) if record.get("has_times", True) else _read_counts(record, chip)


def _name_of(record: Json) -> str:
    return record.get("name") or f"the launch at {Path(record['file']).name}:{record['line']}"


def _read_counts(record: Json, chip: Chip) -> Counts:
    cores = {str(core): core for core in Core}
    instructions = (
        Counted(
            Span(entry["file"], entry["line"]) if entry["file"] else None,
            entry["name"],
            cores[entry["core"]],
            Pipe.__members__.get(entry["pipe"]),
            entry["is_sync"],
            Memory[entry["from"]],
            Memory[entry["to"]],
            *(entry[key] for key in ("count", "size", "read_bytes", "written_bytes")),
        )
        for entry in record["entries"]
    )
    tensors = (TensorBytes(*(it[field.name] for field in fields(TensorBytes))) for it in record["tensors"])
    return Counts(_name_of(record), chip, record["blocks"], tuple(instructions), tuple(tensors))


def read_times(record: Json, chip: Chip, events: np.ndarray | None = None) -> Profile:
    microsecond = chip.megahertz
    cores = {
        core: _read_core(record[str(core)], microsecond)
        for core in SEPARATE_CORES
        if record[str(core)]["count"]
    }
    blocks_each = record["blocks"] / record["slots"]
    return Profile(
        name=_name_of(record),
        chip=chip,
        is_tilelang=record.get("is_tilelang", False),
        origin=_read_origin(record["origin"]) if "origin" in record else None,
        blocks=record["blocks"],
        resident_blocks=record["slots"],
        time_us=record["cycles"] / microsecond,
        has_range=record.get("model") == MODEL,
        launch_us=record["launch_cycles"] / microsecond,
        lead_us=record["lead_cycles" if "lead_cycles" in record else "launch_cycles"] / microsecond,
        block_start_us=record["block_start_cycles"] / microsecond,
        hbm_busy_us=record["hbm_busy"] / microsecond,
        l2_busy_us=record["l2_busy"] / microsecond,
        cores=cores,
        instructions=tuple(
            _read_entry(entry, cores, blocks_each, microsecond) for entry in record["entries"]
        ),
        tensors=tuple(
            Tensor(**{**it, "read": Traffic(**it["read"]), "written": Traffic(**it["written"])})
            for it in record["tensors"]
        ),
        buffers=_read_buffers(record["uses"]),
        events=events,
        trace_is_whole=record["trace_is_whole"],
        skipped_arithmetic=record["skipped_arithmetic"],
    )


def _read_core(times: Json, microsecond: int) -> CoreTimes:
    busy = {pipe: times["busy"][pipe.name] / microsecond for pipe in Pipe}
    return CoreTimes(times["count"], times["active"] / microsecond, busy)


def _read_entry(
    entry: Json, cores: dict[Core, CoreTimes], blocks_each: float, microsecond: int
) -> Instructions:
    core = Core.CUBE if entry["on_cube"] else Core.VECTOR
    per_core = microsecond * cores[core].count
    return Instructions(
        span=Span(entry["file"], entry["line"]) if entry["file"] else None,
        name=entry["name"],
        core=core,
        pipe=Pipe.__members__.get(entry["pipe"]),
        is_sync=entry["is_sync"],
        is_automatic=entry.get("is_automatic", False),
        in_loop=entry.get("in_loop", entry["count"] > round(blocks_each * cores[core].count)),
        source=Memory[entry["from"]],
        target=Memory[entry["to"]],
        count=entry["count"],
        size=entry["size"],
        busy_us=entry["busy"] / per_core,
        ideal_us=entry["ideal"] / per_core,
        useful_us=entry["useful" if "useful" in entry else "ideal"] / per_core,
        conflict_us=entry["conflict"] / per_core,
        held_us=entry["held"] / per_core,
        held_by=Pipe[entry["held_by"]],
        traffic=Traffic(**entry["traffic"]),
        critical_us=entry["critical"] / microsecond,
        critical_issue_us=entry["critical_issue"] / microsecond,
        idles_us={kind: entry[f"idles_{kind}"] / microsecond / it.count for kind, it in cores.items()},
        local_places=entry.get("local_places", 0),
        global_places=entry.get("global_places", 0),
        has_unit_flags=entry.get("has_unit_flags", False),
        source_gap=gap if (gap := entry.get("source_gap", -1)) >= 0 else None,
        is_optimised=entry.get("is_optimised", False),
    )


def _read_buffers(uses: list[Json]) -> tuple[Buffer, ...]:
    users: dict[tuple[str, str, int, int], list[int]] = {}
    for use in uses:
        key = use.get("name", f"{use['address']:#x}"), use["memory"], use["address"], use["bytes"]
        users.setdefault(key, []).append(use["entry"])
    return tuple(
        Buffer(name, Memory[memory], address, size, tuple(entries))
        for (name, memory, address, size), entries in users.items()
    )
