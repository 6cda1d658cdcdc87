"""The site's AIS feeds. Each is received once for all cameras, as a UDP port must be."""

from contextlib import ExitStack

import numpy as np

from hullsight.ais.feeds import receiving
from hullsight.ais.snapshots import Surroundings
from hullsight.ais.traffic import Traffic
from hullsight.core.earth import east_north_m
from hullsight.server.watch.site_file import SiteFile, expand

_RANGE_M = 25_000


class Receivers:
    def __init__(self) -> None:
        self.traffic = Traffic(np.zeros(2))
        self._feeds: dict[str, ExitStack] = {}

    def apply(self, site: SiteFile) -> None:
        """If a new feed cannot be opened, nothing changes."""
        added: dict[str, ExitStack] = {}
        with ExitStack() as undo:
            for url in set(site.ais) - self._feeds.keys():
                added[url] = undo.enter_context(ExitStack())
                added[url].enter_context(receiving(expand(url), self.traffic))
            undo.pop_all()
        self._feeds |= added
        for url in self._feeds.keys() - set(site.ais):
            self._feeds.pop(url).close()
        posed = (camera for camera in site.cameras.values() if camera.has_pose)
        points = (camera.landmarks[0] if camera.landmarks else camera for camera in posed)
        places = [(point.longitude, point.latitude) for point in points]
        if places:
            lonlat = np.array(places)
            spread_m = float(np.hypot(*east_north_m(lonlat[0], lonlat).T).max())
            self.traffic.surroundings = Surroundings(lonlat[0], _RANGE_M + spread_m)

    def close(self) -> None:
        while self._feeds:
            self._feeds.popitem()[1].close()
