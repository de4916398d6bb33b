-- The tables of format 1. A study also has those of format_2.sql.

-- Observations: written once, and changed only by measuring the visit again.

CREATE TABLE visits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL,                  -- from site, time and content; a row that measures a visit again shares it
    site TEXT NOT NULL,
    moment INTEGER NOT NULL,            -- microseconds since 1970 in UTC, unique among a site's visits
    dated INTEGER NOT NULL,             -- 0 where the moment only gives the order
    source TEXT NOT NULL,
    fingerprint TEXT NOT NULL,          -- of the input's content; empty for a live visit
    details TEXT NOT NULL,              -- JSON: the scan list's other columns
    model TEXT NOT NULL,                -- what measured it
    settings TEXT NOT NULL,             -- JSON
    state TEXT NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'final', 'removed')),
    chain INTEGER NOT NULL DEFAULT 0,   -- visits that could be aligned with each other share a chain
    revision INTEGER NOT NULL DEFAULT 0,
    touched REAL NOT NULL               -- wall time of the last write, in s since 1970
);
CREATE INDEX visits_of_site ON visits (site, moment);
CREATE INDEX open_visits ON visits (site, moment) WHERE state = 'open';

CREATE TABLE stretches (
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    sequence INTEGER NOT NULL,
    core TEXT NOT NULL,                 -- JSON: least x, least y, greatest x, greatest y
    warnings TEXT NOT NULL,             -- JSON
    PRIMARY KEY (visit, sequence)
);

CREATE TABLE points (
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    sequence INTEGER NOT NULL,
    part INTEGER NOT NULL,
    count INTEGER NOT NULL,
    x REAL NOT NULL, y REAL NOT NULL, z REAL NOT NULL,  -- the origin of the coordinates in `data`
    data BLOB NOT NULL,                 -- little-endian columns: float32 xyz, int32 plant number, int32 organ,
                                        -- and from format 2 on uint8 rgb where the input had colour
    PRIMARY KEY (visit, sequence, part)
);

CREATE TABLE plants (
    id INTEGER PRIMARY KEY,
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    sequence INTEGER NOT NULL,
    number INTEGER NOT NULL,            -- in its stretch, from 1
    place INTEGER,                      -- its order in the visit; NULL where another pass saw the plant better
    point_count INTEGER NOT NULL,
    x REAL NOT NULL, y REAL NOT NULL, z REAL NOT NULL,
    document TEXT NOT NULL,             -- a model.Plant, as codec.py writes it
    arrays BLOB NOT NULL
);
CREATE INDEX plants_of_visit ON plants (visit, place);

-- Who the observations are.

CREATE TABLE identities (
    plant INTEGER PRIMARY KEY REFERENCES plants ON DELETE CASCADE,
    visit INTEGER NOT NULL,
    plant_id INTEGER NOT NULL,
    document TEXT NOT NULL,             -- a model.Identity
    arrays BLOB NOT NULL
);
CREATE INDEX identities_of_visit ON identities (visit, plant_id);

CREATE TABLE register (                 -- the last id handed out; it only grows
    site TEXT NOT NULL,
    plant_id INTEGER NOT NULL,          -- 0 for the site's count of plants
    kind TEXT NOT NULL CHECK (kind IN ('plant', 'leaf', 'branch')),
    last INTEGER NOT NULL,
    PRIMARY KEY (site, plant_id, kind)
) WITHOUT ROWID;

CREATE TABLE corrections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    site TEXT NOT NULL,
    made TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0,
    description TEXT NOT NULL,
    change TEXT NOT NULL                -- JSON: what is needed to undo it
);

CREATE TABLE marks (                    -- where a correction holds; a mark stays with the leaf, whatever its id
    plant INTEGER NOT NULL REFERENCES plants ON DELETE CASCADE,
    leaf INTEGER NOT NULL,              -- its number in the observed plant; 0 for the plant itself
    correction INTEGER NOT NULL REFERENCES corrections,
    kind TEXT NOT NULL CHECK (kind IN ('corrected', 'excluded', 'excluded_once')),
    PRIMARY KEY (plant, leaf, correction)
) WITHOUT ROWID;
