"""Ctrl-C at every point inside dcp_data where Python looks for signals."""

import itertools
import signal
from pathlib import Path

import dcp_data

PACKAGE = str(Path(dcp_data.__file__).parent)


def read_with_interrupts(iterator, after_each_interrupt=lambda items: None):
    """All the items, and the number of KeyboardInterrupts that came out of the iterator on the way.

    A timer fires all the time. Its handler raises at every few signals that find Python inside the package.
    """
    turns = itertools.cycle([True, False, True, True, *[False] * 5, True, *[False] * 23])
    is_armed = False

    def interrupt(_, frame):
        nonlocal is_armed
        if not is_armed:
            return
        is_armed = False  # On a busy machine, the next signal comes before the walk below has ended.
        while frame is not None and not frame.f_code.co_filename.startswith(PACKAGE):
            frame = frame.f_back
        if frame is not None and next(turns):
            raise KeyboardInterrupt
        is_armed = True

    items, interrupts = [], 0
    before = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)
    try:
        while True:
            try:
                is_armed = True
                items.append(next(iterator))
            except StopIteration:
                return items, interrupts
            except KeyboardInterrupt:
                interrupts += 1
                after_each_interrupt(items)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
