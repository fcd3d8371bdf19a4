"""The context of a build, through which a file asks how it is built and leaves notes for its tiling."""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from ascendtile.settings import overriding


class OpContext:
    def __init__(self, op_mode: str = "static") -> None:
        self._mode = op_mode
        self._additions = dict[str, Any](op_impl_mode_dict={})
        self._notes = dict[str, Any]()
        self._entered: list[AbstractContextManager[None]] = []

    def __enter__(self) -> "OpContext":
        self._entered.append(overriding(_current, self))
        self._entered[-1].__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._entered.pop().__exit__(None, None, None)

    def get_op_mode(self) -> str:
        return self._mode

    def set_op_mode(self, op_mode: str) -> None:
        self._mode = op_mode

    def get_op_info(self, name: str | None = None) -> list[Any]:
        return []

    def add_addition(self, key: str, value: Any) -> None:
        self._additions[key] = value

    def get_addition(self, key: str) -> Any:
        return self._additions.get(key)

    def add_compile_info(self, key: str, value: Any) -> None:
        self._notes[key] = value

    def get_compile_info(self, key: str | None = None) -> Any:
        return self._notes if key is None else self._notes.get(key)

    def get_build_type(self) -> None:
        return None

    get_mode, add, get, add_build_res = get_op_mode, add_addition, get_addition, add_addition


_current: ContextVar[OpContext | None] = ContextVar("op_context", default=None)


def get_context() -> OpContext:
    return _current.get() or OpContext()


get_op_context = get_context


def get_op_mode() -> str:
    return get_context().get_op_mode()


def in_dynamic() -> bool:
    return get_op_mode() == "dynamic"


def in_static() -> bool:
    return not in_dynamic()


def in_record() -> bool:
    return False


def add_compile_info(key: str, value: Any) -> None:
    get_context().add_compile_info(key, value)


def get_compile_info() -> Any:
    return get_context().get_compile_info()


def dynamic() -> OpContext:
    return OpContext("dynamic")


def static() -> OpContext:
    return OpContext()


def get_current_build_config(key: str = "") -> bool:
    """No option of TBE's compiler is set."""
    return False
