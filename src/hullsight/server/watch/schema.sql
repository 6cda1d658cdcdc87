-- Passages, which have a place, and what happened to the feeds. `seq` orders the outbox.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    camera TEXT NOT NULL,
    utc_s REAL NOT NULL,
    event TEXT NOT NULL,
    place TEXT, direction TEXT,
    track_id INTEGER, class TEXT, mmsi INTEGER, name TEXT, score REAL,
    x_min REAL, y_min REAL, x_max REAL, y_max REAL,
    lon REAL, lat REAL, speed_kn REAL, course_deg REAL,
    duration_s REAL, detail TEXT
);
CREATE INDEX events_by_time ON events (utc_s);
CREATE INDEX events_by_track ON events (camera, track_id);

CREATE TABLE pictures (
    seq INTEGER PRIMARY KEY REFERENCES events ON DELETE CASCADE,
    jpeg BLOB NOT NULL
);

-- Finished tracks. The summary and the path are JSON.
CREATE TABLE tracks (
    camera TEXT NOT NULL,
    track_id INTEGER NOT NULL,
    utc_s REAL NOT NULL,
    summary TEXT NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (camera, track_id)
);
CREATE INDEX tracks_by_time ON tracks (utc_s);

-- By quarter hour, since every zone's hours and days are made of those. Deleting events leaves them.
CREATE TABLE counts (
    utc_s INTEGER, camera TEXT, place TEXT, direction TEXT, class TEXT,
    count INTEGER NOT NULL,
    PRIMARY KEY (utc_s, camera, place, direction, class)
) WITHOUT ROWID;

CREATE TRIGGER count_passage AFTER INSERT ON events WHEN new.place IS NOT NULL BEGIN
    INSERT INTO counts
    VALUES (CAST(new.utc_s / 900 AS INTEGER) * 900, new.camera, new.place, new.direction, new.class, 1)
    ON CONFLICT DO UPDATE SET count = count + 1;
END;

CREATE TRIGGER retype_passage AFTER UPDATE OF class ON events WHEN new.class != old.class BEGIN
    UPDATE counts SET count = count - 1
    WHERE (utc_s, camera, place, direction, class)
        = (CAST(old.utc_s / 900 AS INTEGER) * 900, old.camera, old.place, old.direction, old.class);
    INSERT INTO counts
    VALUES (CAST(new.utc_s / 900 AS INTEGER) * 900, new.camera, new.place, new.direction, new.class, 1)
    ON CONFLICT DO UPDATE SET count = count + 1;
END;

-- Each camera's open tracks, as JSON, as of its latest event or later.
CREATE TABLE checkpoints (camera TEXT PRIMARY KEY, state TEXT NOT NULL);

-- The last event that each destination has acknowledged.
CREATE TABLE outbox (destination TEXT PRIMARY KEY, seq INTEGER NOT NULL);
