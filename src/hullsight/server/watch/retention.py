"""Deleting what is too old or too much. Counts are never deleted."""

from hullsight.server.watch.site_file import Retention
from hullsight.server.watch.store import Store

_DAY_S = 86_400
# Each statement deletes a little, so that no camera waits long for the store.
_OLD_PICTURES = """DELETE FROM pictures WHERE seq IN (
    SELECT seq FROM (SELECT seq FROM pictures ORDER BY seq LIMIT 16) JOIN events USING (seq)
    WHERE utc_s < ?)"""
_OLD_ROWS = [
    f"""DELETE FROM {table} WHERE rowid IN (
    SELECT rowid FROM {table} WHERE utc_s < ? ORDER BY utc_s LIMIT 64)"""
    for table in ("events", "tracks")
]


def prune(store: Store, retention: Retention, now_s: float) -> bool:
    """Deletes one portion, and says whether there was any. For size, pictures go first."""
    for days, statements in (retention.picture_days, [_OLD_PICTURES]), (retention.days, _OLD_ROWS):
        if days and _delete(store, statements, now_s - days * _DAY_S):
            return True
    if retention.max_gb and store.size_bytes > retention.max_gb * 1e9:
        return _delete(store, [_OLD_PICTURES], float("inf")) or _delete(store, _OLD_ROWS, now_s)
    return False


def _delete(store: Store, statements: list[str], before_s: float) -> bool:
    with store.transaction() as database:
        deleted = sum(database.execute(one, [before_s]).rowcount for one in statements)
        if deleted:
            database.executescript("PRAGMA incremental_vacuum")
    return deleted > 0
