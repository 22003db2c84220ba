import gc
import itertools

import pytest

from fusegen import InputError, Timer, Timing


class Clock:
    now = 0.0

    def __call__(self):
        return self.now

    def spend(self, seconds):
        self.now += seconds


def test_a_sample_is_the_unrounded_time_of_one_call():
    clock = Clock()
    timing = Timer(5, 0.001, 0.001, clock)(lambda: clock.spend(2e-7))
    assert timing.calls > 1
    assert timing.samples == pytest.approx([2e-7] * 5)


def test_the_warm_up_is_no_sample():
    clock, costs = Clock(), itertools.chain([100, 50], itertools.repeat(1))
    assert Timer(3, 0, 0, clock)(lambda: clock.spend(next(costs))).samples == (1, 1, 1)


def test_callables_take_turns_and_each_leads_a_round():
    log = []
    Timer(3, 0, 0).compare({name: lambda name=name: log.append(name) for name in "abc"})
    assert "".join(log[-9:]) == "abcbcacab"


def test_lead_calls_pay_for_what_the_last_turn_left():
    clock, last = Clock(), None

    def call(name):
        nonlocal last
        clock.spend(1 if last == name else 10)
        last = name

    actions = {name: lambda name=name: call(name) for name in "abc"}
    timings = Timer(3, 0, 0, clock, lead_calls=1).compare(actions)
    assert {timing.samples for timing in timings.values()} == {(1, 1, 1)}


def test_queued_work_is_waited_for():
    clock, queue = Clock(), []

    def synchronize():
        while queue:
            clock.spend(queue.pop())

    assert Timer(2, 0, 0, clock, synchronize)(lambda: queue.append(3)).samples == (3, 3)


def test_an_outlier_moves_neither_median_nor_spread():
    timing = Timing((9, 10, 1000, 11, 8), 1)
    assert (timing.median, timing.spread) == (10, 0.2)
    assert Timing((5,), 1).spread == 0


def test_the_collector_comes_back_after_an_error():
    with pytest.raises(ZeroDivisionError):
        Timer(1, 0, 0)(lambda: 1 / gc.isenabled())
    assert gc.isenabled()


@pytest.mark.parametrize("settings", [(0,), (1.5,), (1, -1), (1, 0, float("nan"))])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        Timer(*settings)
