"""Run a model in the mmdeploy-runtime wheel: real_tasks.py TASK PLUG-IN FRAMES RESULTS MODEL...

It is a program of its own because the SDK ends the process on an error.
"""

import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import mmdeploy_runtime
import numpy as np
from numpy.lib.stride_tricks import as_strided


def track(frames, detector, pose):
    tracker = mmdeploy_runtime.PoseTracker(detector, pose, "cpu")
    state = tracker.create_state(det_interval=2)
    return [array for frame in frames for array in tracker(state, frame)]


def segment(frames, model):
    masks = map(mmdeploy_runtime.Segmentor(model, "cpu"), frames)
    # The wheel predates NumPy 2, and there gives its packed masks strides of 0.
    return [as_strided(mask, strides=np.empty(mask.shape, mask.dtype).strides) for mask in masks]


def recognize(frames, *models):
    """Each model sees two clips of three frames.

    The stock FormatShape queues copies on the stream's thread, and reads them without waiting. They
    are in time if that thread shares one core with a caller that always gives way.
    """
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    recognizers = [mmdeploy_runtime.VideoRecognizer(model, "cpu") for model in models]
    giving_way = partial(os.sched_setscheduler, 0, os.SCHED_IDLE, os.sched_param(0))
    with ThreadPoolExecutor(1, initializer=giving_way) as caller:
        scores = list(caller.map(lambda each: each(list(frames), (3, 2)), recognizers))
    return [np.array(sorted(each)) for each in scores]


if __name__ == "__main__":
    task, plugin, frames, results, *models = sys.argv[1:]
    ctypes.CDLL(plugin)
    tasks = {"track": track, "segment": segment, "recognize": recognize}
    np.savez(results, *tasks[task](np.load(frames), *models))
