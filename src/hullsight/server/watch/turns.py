"""One model for all cameras."""

import threading
from collections import deque

from hullsight.core.geometry import Pixels
from hullsight.core.ships import Ships
from hullsight.inference.detector import Detector, metadata_of
from hullsight.util.parallel import MAX_STREAMS, on_cores, thread_count


class SharedDetector:
    """Serves its callers in the order in which they came, as many at once as there are cores.

    A lock would not do: a busy camera can take it again before a waiting one has woken.
    """

    thread_safe = True

    def __init__(self, detector: Detector) -> None:
        self.identity, self.classes = detector.identity, detector.classes
        self.confidence, self.reach_px = detector.confidence, detector.reach_px
        self.sampling, self.metadata = detector.sampling, metadata_of(detector)
        self._detector = detector
        self._slots = min(thread_count(), MAX_STREAMS) if detector.thread_safe else 1
        self._cores = thread_count() // self._slots
        # The first in the queue are running.
        self._queue: deque[object] = deque()
        self._moved = threading.Condition()

    def find(self, pixels: Pixels, min_score: float) -> Ships:
        ticket = object()
        with self._moved:
            self._queue.append(ticket)
            self._moved.wait_for(lambda: self._queue.index(ticket) < self._slots)
        try:
            with on_cores(self._cores):
                return self._detector.find(pixels, min_score)
        finally:
            with self._moved:
                self._queue.remove(ticket)
                self._moved.notify_all()
