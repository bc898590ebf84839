"""Predicts a long program from its first laps, and from its whole run on one device."""
import math
from dataclasses import replace

from .result import Result

# The scheduler has settled well within half of these.
MIN_LAPS, MIN_LAUNCHES, GROWTH = 16, 5000, 4
# The later half is taken to be steady, so the data must have moved well before it.
MIN_SPLIT_SHARE = 0.6
# What follows the laps is taken to last as long as on one device, so it must be little.
MAX_ENDING_SHARE = 0.02
# The first steps of a factorisation say nothing about its last.
MAX_CHANGE_OF_STEP = 0.1


def launches_to_record(single: Result) -> list[int]:
    """Ever longer starts of the program, since it may be spread late. None if all are needed."""
    repetition = single.repetition
    if not repetition or repetition.ending.seconds > MAX_ENDING_SHARE * single.whole.seconds:
        return []
    if not math.isclose(repetition.early_step_seconds, repetition.step.seconds,
                        rel_tol=MAX_CHANGE_OF_STEP):
        return []
    laps = max(MIN_LAPS, MIN_LAUNCHES // repetition.period)
    starts = []
    while 2 * laps <= repetition.laps:
        starts.append(repetition.first + laps * repetition.period)
        laps *= GROWTH
    return starts


def completed(start: Result, single: Result) -> Result | None:
    """None if the program has taken another course than on one device, or has not been spread for
    long enough."""
    if not (start.repetition and single.repetition and start.repeats_like(single)):
        return None
    # Kernels of the set-up do not count.
    if not any(kernel["split_launches"]
               >= MIN_SPLIT_SHARE * max(kernel["launches"], start.repetition.laps)
               for kernel in start.report.get("kernels", [])):
        return None
    missing = start.repetition.step * (single.repetition.laps - start.repetition.laps)
    return replace(start, whole=start.whole + missing + single.repetition.ending,
                   is_extrapolated=True)
