-- What format 2 adds to schema.sql. A new study gets it just as an old one does.

ALTER TABLE visits ADD flags TEXT NOT NULL DEFAULT '';  -- of its input, parted by spaces

ALTER TABLE stretches ADD blur REAL;    -- m; NULL for a cloud that came whole
-- A stretch is 'observed' where it was measured from its own points alone. Other layers may revise its plants.
ALTER TABLE stretches ADD layer TEXT NOT NULL DEFAULT 'observed';

CREATE TABLE calibrations (
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    role TEXT NOT NULL CHECK (role IN ('initial', 'found')),  -- what its mapping started from, and ended with
    sensor TEXT NOT NULL,
    document TEXT NOT NULL,             -- JSON: a model.Calibration
    PRIMARY KEY (visit, role, sensor)
) WITHOUT ROWID;

CREATE TABLE organs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,  -- its key, which no other organ ever gets
    plant INTEGER NOT NULL REFERENCES plants ON DELETE CASCADE,
    number INTEGER NOT NULL,            -- that its points have in the observed plant
    kind TEXT NOT NULL,                 -- 'stem' or 'leaf'
    x REAL, y REAL, z REAL,             -- where it is attached, in the visit's frame
    UNIQUE (plant, number)
);

CREATE TABLE origins (                  -- of the visits that `process` stored
    visit INTEGER PRIMARY KEY REFERENCES visits ON DELETE CASCADE,
    listing TEXT NOT NULL DEFAULT '',   -- the scan list that last named it; empty if it was given directly
    recording TEXT NOT NULL DEFAULT '', -- a bag's fingerprint, which is the same in any container
    set_aside_by INTEGER                -- the correction by which a mended input took its place
);

CREATE TABLE site_settings (
    site TEXT PRIMARY KEY,
    settings TEXT NOT NULL              -- JSON: those that the user has given, as last given
) WITHOUT ROWID;
