"""The Rerouter's thread, which works one step ahead. Ctrl-C cannot make the caller lose a result.

Python may raise KeyboardInterrupt after any call, which a Future or a Condition does not survive. So the
caller's side makes only single calls of SimpleQueue, each of which may be repeated.
"""

import os
import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from typing import Generic, TypeVar

from dcp_data._core import Error, UsageError

T = TypeVar("T")
R = TypeVar("R")

# How long closing waits for a job that is outside an exchange, such as in a source that is stuck.
_GRACE_SECONDS = 5


class ReadAhead(Generic[T]):
    """Does numbered jobs in order, each once. It is closed when its owner is collected, and at exit."""

    def __init__(self, owner: object) -> None:
        #: Each finished job's result or exception, until the caller deletes it.
        self.outcomes: dict[int, T | BaseException] = {}
        self._jobs: SimpleQueue[tuple[int, Callable[[], T]] | None] = SimpleQueue()
        self._changed: SimpleQueue[None] = SimpleQueue()
        self._exchange = threading.RLock()
        self._is_closed = False
        self._process = os.getpid()
        self._thread = threading.Thread(target=self._serve, name="dcp-rerouter", daemon=True)
        try:
            self._thread.start()
        except RuntimeError as error:
            raise Error(
                f"cannot read ahead: {error}. Raise the limit on threads or memory (ulimit -u, ulimit -v)"
            ) from None
        self.close = weakref.finalize(owner, self._close)

    def start(self, number: int, job: Callable[[], T]) -> None:
        """Does nothing if a job of this number or a higher one was started before."""
        self._jobs.put((number, job))

    def wait(self, number: int) -> T | BaseException:
        while not self._changed.empty():
            self._changed.get()
        while number not in self.outcomes:
            self._check_open()
            self._changed.get()
        return self.outcomes[number]

    def exchange(self, call: Callable[[], R]) -> R:
        """Makes a collective call, on any thread. Closing waits for it, since torch aborts the process if
        Python shuts down during one. The group's time-out bounds that wait."""
        with self._exchange:
            self._check_open()
            return call()

    def _check_open(self) -> None:
        if self._is_closed:
            raise UsageError("this Rerouter is closed")

    def _serve(self) -> None:
        last = -1
        while (job := self._jobs.get()) is not None:
            if job[0] > last:
                last = job[0]
                try:
                    self.outcomes[last] = job[1]()
                except BaseException as error:
                    self.outcomes[last] = error
                self._changed.put(None)
            del job  # It would keep the owner from being collected.

    def _close(self) -> None:
        if os.getpid() != self._process:
            return  # A forked child has no thread, and may have a lock that nobody will release.
        self._jobs.put(None)
        if self._thread is not threading.current_thread():
            self._thread.join(_GRACE_SECONDS)
        self._is_closed = True
        with self._exchange:
            self._changed.put(None)
