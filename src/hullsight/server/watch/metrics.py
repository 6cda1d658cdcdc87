"""The service's state for Prometheus."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from hullsight.server.watch.service import WatchService

_STATES = ("starting", "live", "outage", "frozen", "black")
_OF_A_CAMERA = {
    "frame_age_s": (GaugeMetricFamily, "frame_age_seconds", "Age of the last frame searched."),
    "tracks": (GaugeMetricFamily, "tracks", "Tracks that are open now."),
    "passes": (CounterMetricFamily, "passes", "Frames that the detector searched."),
    "drops": (CounterMetricFamily, "drops", "Frames that it did not search."),
    "outages": (CounterMetricFamily, "outages", "Times that the feed was lost."),
}


def registry_of(service: WatchService) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_ServiceCollector(service))
    ProcessCollector(registry=registry)
    return registry


class _ServiceCollector(Collector):
    def __init__(self, service: WatchService) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        yield from self._of_cameras()
        service, store = self._service, self._service.store
        for name, meaning, value in (
            ("healthy", "1 if /api/health answers 200.", service.health().ok),
            ("site_file_refused", "1 if the site file is not in force.", bool(service.site_error)),
            ("pictures_stopped", "1 if there is no room for pictures.", store.pictures_stopped),
            ("store_failing", "1 if events cannot be stored.", bool(store.failure)),
            ("store_bytes", "Size of the database.", store.size_bytes),
            ("disk_free_bytes", "Room on the database's disk.", store.free_bytes),
        ):
            yield GaugeMetricFamily(f"hullsight_{name}", meaning, value)
        waiting = GaugeMetricFamily(
            "hullsight_undelivered_events", "Events that wait to be sent.", labels=["destination"]
        )
        for destination, count in service.undelivered().items():
            waiting.add_metric([destination], count)
        yield waiting

    def _of_cameras(self) -> Iterator[Metric]:
        cameras = self._service.cameras()
        for field, (kind, name, meaning) in _OF_A_CAMERA.items():
            family = kind(f"hullsight_{name}", meaning, labels=["camera"])
            for camera, status in cameras.items():
                if (value := getattr(status, field)) is not None:
                    family.add_metric([camera], value)
            yield family
        states = GaugeMetricFamily(
            "hullsight_camera_state", "1 for the state that it is in.", labels=["camera", "state"]
        )
        passages = CounterMetricFamily(
            "hullsight_passages",
            "Crossings, entries and exits.",
            labels=["camera", "place", "direction"],
        )
        for camera, status in cameras.items():
            for state in _STATES:
                states.add_metric([camera, state], state == status.state)
            for (place, direction), count in status.passages.items():
                passages.add_metric([camera, place, direction], count)
        yield from (states, passages)
