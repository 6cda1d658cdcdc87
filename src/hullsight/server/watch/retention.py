"""Deleting what is too old or too much. Counts are never deleted."""

import math

from hullsight.server.watch.site_file import Retention
from hullsight.server.watch.store import Store

_DAY_S = 86_400
# Each statement deletes a little, so that no camera waits long for the store. Pictures that a
# wrong clock dated in the future must not stand in the others' way.
_OLD_PICTURES = """DELETE FROM pictures WHERE seq IN (
    SELECT seq FROM (
        SELECT seq, utc_s FROM pictures CROSS JOIN events USING (seq)
        WHERE utc_s < max(:now, :before) ORDER BY pictures.seq LIMIT 16
    ) WHERE utc_s < :before)"""
_OLD_ROWS = [
    f"""DELETE FROM {table} WHERE rowid IN (
    SELECT rowid FROM {table} WHERE utc_s < :before ORDER BY utc_s LIMIT 64)"""
    for table in ("events", "tracks")
]


def prune(store: Store, retention: Retention, now_s: float) -> bool:
    """Deletes one portion, and says whether there was any. For size, pictures go first."""
    for days, statements in (retention.picture_days, [_OLD_PICTURES]), (retention.days, _OLD_ROWS):
        if days and _delete(store, statements, now_s, now_s - days * _DAY_S):
            return True
    if retention.max_gb and store.size_bytes > retention.max_gb * 1e9:
        return any(_delete(store, one, now_s, math.inf) for one in ([_OLD_PICTURES], _OLD_ROWS))
    return False


def _delete(store: Store, statements: list[str], now_s: float, before_s: float) -> bool:
    times = {"now": now_s, "before": before_s}
    with store.transaction() as database:
        deleted = sum(database.execute(one, times).rowcount for one in statements)
    if deleted:
        store.shrink()
    return deleted > 0
