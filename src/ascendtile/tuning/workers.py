"""What runs on an executor: one candidate's build and its predicted run. No code of the user's does."""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any

from ascendtile import settings
from ascendtile.device.checking import checking
from ascendtile.device.profiling import timed
from ascendtile.diagnostics import Diagnostic, Error, Kind
from ascendtile.jit import JITKernel
from ascendtile.toolchain.compiler import CompileError

from .inputs import PackedInputs

# These kinds of error blame the machine or the inputs, not the candidate, and so they end the search.
_FATAL = (Kind.TOOLCHAIN, Kind.CONFIG, Kind.ARGUMENT, Kind.BINDING, Kind.INTERNAL)


def screen(pickled: bytes, packed: PackedInputs, strict: bool, timeout: float) -> float | Diagnostic:
    """The predicted time in microseconds, or why the candidate is dropped."""
    kernel: JITKernel = pickle.loads(pickled)
    try:
        kernel.build()
        with _time_limit(timeout):
            outcome = guarded(lambda: timed(kernel.profile(*packed.unpack()), "tuning").time_us, strict)
    except CompileError as error:
        return error.diagnostic
    except TimeoutError:
        cause = f"predicting its time took over {timeout:g} s"
        return Diagnostic(Kind.UNSUPPORTED, cause, kernel.prim_func.kernel.span, remedy="raise `timeout`")
    return outcome if isinstance(outcome, Diagnostic) else float(outcome)


def guarded(launch: Callable[[], Any], strict: bool) -> Any:
    """What `launch` returns, or else the diagnostic of its fault or, if `strict`, of its first hazard."""
    try:
        with checking() as findings:
            result = launch()
    except Error as error:
        if error.kind in _FATAL:
            raise
        return error.diagnostic
    return next((finding.diagnostic for finding in findings if strict and finding.is_error), result)


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """An interrupt is what stops the emulator, and only a process's main thread can take one."""
    handler, is_main = signal.getsignal(signal.SIGINT), threading.current_thread() is threading.main_thread()
    if not (is_main and handler in (signal.default_int_handler, signal.SIG_IGN)):
        yield
        return
    expired = threading.Event()

    def interrupt() -> None:
        expired.set()
        os.kill(os.getpid(), signal.SIGINT)

    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), interrupt)
    try:
        try:
            # A shell starts a background job with interrupts ignored.
            signal.signal(signal.SIGINT, signal.default_int_handler)
            timer.start()
            yield
        finally:
            timer.cancel()
            timer.join()
    except KeyboardInterrupt:
        if not expired.is_set():
            raise
        raise TimeoutError from None
    finally:
        signal.signal(signal.SIGINT, handler)


class LocalProcesses(Executor):
    """The default executor. It starts no process until there is work, and leaves none behind.

    loky's workers are neither forked, which torch does not survive, nor made to run the user's script again.
    """

    def __init__(self, most: int) -> None:
        self._count = min(most, settings.threads())
        self._pool: Any = None

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if self._pool is None:
            from loky import ProcessPoolExecutor

            share = str(settings.threads() // self._count)
            self._pool = ProcessPoolExecutor(
                self._count,
                initializer=_prepare_worker,
                initargs=(os.getpid(),),
                env={"ASCENDTILE_THREADS": share},
            )
        future: Future[Any] = self._pool.submit(fn, *args, **kwargs)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait, kill_workers=cancel_futures)


def _prepare_worker(parent: int) -> None:
    # A job that a shell starts in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A search that is killed cannot tell its workers, which would wait for work for ever."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
