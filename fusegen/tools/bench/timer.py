"""Time any callables, side by side."""

import gc
import math
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from fusegen.errors import InputError

Action = Callable[[], object]
_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Timing:
    samples: tuple[float, ...]
    """Seconds a call, unrounded, in the order taken."""
    calls: int
    """How many calls each sample is the mean of."""

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def spread(self) -> float:
        """The interquartile range, as a share of the median."""
        if len(self.samples) < 2 or not self.median:
            return 0.0
        low, _, high = statistics.quantiles(self.samples, n=4, method="inclusive")
        return (high - low) / self.median

    def report(self) -> dict[str, Any]:
        return {
            "median_seconds": self.median,
            "spread": self.spread,
            "calls_per_sample": self.calls,
            "samples_seconds": list(self.samples),
        }


@dataclass(frozen=True)
class Timer:
    """`Timer()(action)` times one callable; `Timer().compare({...})` times several in turns.

    Args:
        samples: How many to take of each callable.
        sample_seconds: A sample repeats the call for about this long, so that the clock's own cost
            and step do not show.
        warmup_seconds: Each callable first runs for this long, and at least twice, unrecorded.
        clock: Returns seconds. `time.process_time` leaves out what other processes take.
        synchronize: Waits for work that a call only queues, such as `torch.cuda.synchronize`. It
            is called before each reading of the clock.
        lead_calls: Unrecorded calls before each sample, which undo what the others' turns did to
            caches and to free pages.
    """

    samples: int = 15
    sample_seconds: float = 0.01
    warmup_seconds: float = 0.05
    clock: Callable[[], float] = time.perf_counter
    synchronize: Action | None = None
    lead_calls: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.samples, int) or self.samples < 1:
            raise InputError(f"samples must be a whole number, 1 or more, not {self.samples!r}")
        if not all(0 <= span < math.inf for span in (self.sample_seconds, self.warmup_seconds)):
            raise InputError("sample_seconds and warmup_seconds must be finite, and not negative")

    def __call__(self, action: Action) -> Timing:
        return self.compare({None: action})[None]

    def compare(self, actions: Mapping[_Key, Action]) -> dict[_Key, Timing]:
        """Take one sample of each in every round, so that a change of load touches all alike.

        The rounds start with each callable in turn.
        """
        calls = {key: self._warm_up(action) for key, action in actions.items()}
        samples: dict[_Key, list[float]] = {key: [] for key in actions}
        order = list(actions)
        collecting = gc.isenabled()
        gc.disable()
        try:
            for _ in range(self.samples):
                for key in order:
                    for _ in range(self.lead_calls):
                        actions[key]()
                    samples[key].append(self._time(actions[key], calls[key]) / calls[key])
                order = order[1:] + order[:1]
        finally:
            if collecting:
                gc.enable()
        return {key: Timing(tuple(samples[key]), calls[key]) for key in actions}

    def _warm_up(self, action: Action) -> int:
        """Return how many calls make a sample."""
        action()  # A first call may compile, or touch its memory for the first time.
        # `clock` may stand still while a call waits, so the wall's ends the warm-up.
        start, calls = time.perf_counter(), 1
        while True:
            before = time.perf_counter()
            self._time(action, calls)
            now = time.perf_counter()
            if now - start >= self.warmup_seconds and now > before:
                return max(1, round(self.sample_seconds * calls / (now - before)))
            calls *= 2

    def _time(self, action: Action, calls: int) -> float:
        start = self._now()
        for _ in range(calls):
            action()
        return self._now() - start

    def _now(self) -> float:
        if self.synchronize:
            self.synchronize()
        return self.clock()
