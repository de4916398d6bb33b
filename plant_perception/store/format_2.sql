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

-- A visit that was measured again stays as a removed one, without its points, so that its ids can come back.
ALTER TABLE visits ADD successor INTEGER REFERENCES visits ON DELETE CASCADE;  -- the present measurement
CREATE INDEX earlier_measurements ON visits (successor) WHERE successor NOT NULL;

CREATE TABLE organs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key INTEGER,                        -- the same in every measurement of its visit: the id of its first row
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
CREATE INDEX organs_by_key ON organs (key);

CREATE TABLE organ_marks (              -- where a correction holds; it takes the place of the table `marks`
    organ INTEGER NOT NULL,             -- its key; a stem's stands for the plant
    correction INTEGER NOT NULL REFERENCES corrections,
    kind TEXT NOT NULL CHECK (kind IN ('corrected', 'excluded', 'excluded_once')),
    checksum INTEGER NOT NULL,
    PRIMARY KEY (organ, correction)
) WITHOUT ROWID;

-- Checksums, as checksums.py and damage.py compute them.

CREATE TABLE visit_checksums (          -- of all rows of a visit that has ended, but for its points' data
    visit INTEGER PRIMARY KEY REFERENCES visits ON DELETE CASCADE,
    checksum INTEGER NOT NULL
);

CREATE TABLE point_checksums (
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    sequence INTEGER NOT NULL,
    part INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (visit, sequence, part)
) WITHOUT ROWID;

ALTER TABLE identities ADD checksum INTEGER;  -- so that the other plants of a damaged visit keep their ids
ALTER TABLE corrections ADD checksum INTEGER;
ALTER TABLE register ADD checksum INTEGER;
