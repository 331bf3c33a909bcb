"""Datasets, jobs, rounds, tasks, support sets and the cluster's members."""

import secrets

from alembic import op

revision = "0001"
down_revision = None

STATEMENTS = """
CREATE TABLE margrave_identity (id TEXT NOT NULL PRIMARY KEY);
INSERT INTO margrave_identity VALUES ('{identity}');

CREATE TABLE datasets (
    prefix TEXT NOT NULL PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    bytes BIGINT NOT NULL,
    used_at {moment} NOT NULL,
    prepared JSON NOT NULL
);

CREATE TABLE jobs (
    id TEXT NOT NULL PRIMARY KEY,
    kind TEXT NOT NULL,
    method TEXT NOT NULL,
    state TEXT NOT NULL,
    source TEXT,
    "rows" BIGINT NOT NULL,
    params JSON NOT NULL,
    seed BIGINT NOT NULL,
    seconds {float} NOT NULL,
    report JSON,
    error TEXT,
    exit_status INTEGER,
    spoilt JSON,
    created_at {moment} NOT NULL,
    started_at {moment},
    finished_at {moment},
    version TEXT NOT NULL,
    executor TEXT,
    holder TEXT,
    lease_until {moment},
    takeovers INTEGER NOT NULL,
    dataset TEXT,
    output JSON,
    model JSON,
    inputs JSON NOT NULL,
    CONSTRAINT jobs_state CHECK (state IN ('queued', 'running', 'done', 'failed', 'cancelled')),
    CONSTRAINT jobs_running_is_leased CHECK (state <> 'running' OR (holder IS NOT NULL AND lease_until IS NOT NULL)),
    CONSTRAINT jobs_done_has_report CHECK (state <> 'done' OR report IS NOT NULL),
    CONSTRAINT jobs_failed_says_why CHECK (state <> 'failed' OR error IS NOT NULL)
);
CREATE INDEX jobs_by_state ON jobs (state);

CREATE TABLE rounds (
    id {serial},
    job_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    path TEXT NOT NULL,
    function TEXT NOT NULL,
    tasks INTEGER NOT NULL,
    facts JSON NOT NULL,
    started_at {moment} NOT NULL,
    finished_at {moment},
    fingerprint TEXT NOT NULL,
    shared JSON NOT NULL,
    FOREIGN KEY (job_id) REFERENCES jobs (id) ON DELETE CASCADE,
    CONSTRAINT rounds_by_path UNIQUE (job_id, path)
);

CREATE TABLE tasks (
    id {serial},
    job_id TEXT NOT NULL,
    round_id {id} NOT NULL,
    path TEXT NOT NULL,
    position INTEGER NOT NULL,
    state TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    losses INTEGER NOT NULL,
    turn BIGINT NOT NULL,
    preferred_worker TEXT,
    worker TEXT,
    lease_until {moment},
    started_at {moment},
    finished_at {moment},
    seconds {float},
    error TEXT,
    exit_status INTEGER,
    facts JSON,
    parts JSON,
    arguments JSON NOT NULL,
    FOREIGN KEY (job_id) REFERENCES jobs (id) ON DELETE CASCADE,
    FOREIGN KEY (round_id) REFERENCES rounds (id) ON DELETE CASCADE,
    CONSTRAINT tasks_by_position UNIQUE (round_id, position),
    CONSTRAINT tasks_state CHECK (state IN ('pending', 'running', 'done', 'failed')),
    CONSTRAINT tasks_done_has_result CHECK (state <> 'done' OR (facts IS NOT NULL AND parts IS NOT NULL)),
    CONSTRAINT tasks_failed_says_why CHECK (state <> 'failed' OR error IS NOT NULL)
);
CREATE INDEX tasks_by_state ON tasks (state, job_id);
CREATE INDEX tasks_by_job ON tasks (job_id);

CREATE TABLE support_packs (
    task_id {id} NOT NULL,
    attempt INTEGER NOT NULL,
    entries TEXT NOT NULL,
    FOREIGN KEY (task_id) REFERENCES tasks (id) ON DELETE CASCADE,
    PRIMARY KEY (task_id, attempt)
);

CREATE VIEW support_sets AS
SELECT tasks.job_id, rounds.number AS round, tasks.path, tasks.position,
       CAST({pair} AS INTEGER) AS pair, CAST({row_id} AS BIGINT) AS row_id, {coefficient} AS coefficient
FROM tasks
JOIN rounds ON rounds.id = tasks.round_id
JOIN support_packs ON support_packs.task_id = tasks.id AND support_packs.attempt = tasks.attempt
CROSS JOIN {entries} AS entry
WHERE tasks.state = 'done';

CREATE TABLE members (
    name TEXT NOT NULL PRIMARY KEY,
    role TEXT NOT NULL,
    host TEXT NOT NULL,
    version TEXT NOT NULL,
    threads INTEGER NOT NULL,
    fault TEXT,
    started_at {moment} NOT NULL,
    lease_until {moment} NOT NULL
)
"""

# Ids name blobs and cache entries, so neither database may use one twice.
SQLITE = {
    "serial": "INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT",
    "id": "INTEGER",
    "float": "DOUBLE",
    "moment": "DATETIME",
    "entries": "json_each(support_packs.entries)",
    "field": "json_extract(entry.value, '$[{}]')",
}
POSTGRESQL = {
    "serial": "BIGSERIAL PRIMARY KEY",
    "id": "BIGINT",
    "float": "DOUBLE PRECISION",
    "moment": "TIMESTAMP WITH TIME ZONE",
    "entries": "json_array_elements(CAST(support_packs.entries AS json))",
    "field": "CAST(entry.value ->> {} AS DOUBLE PRECISION)",
}


def upgrade() -> None:
    words = SQLITE if op.get_bind().dialect.name == "sqlite" else POSTGRESQL
    fields = {name: words["field"].format(index) for index, name in enumerate(("pair", "row_id", "coefficient"))}
    for statement in STATEMENTS.format(**words, **fields, identity=secrets.token_hex(8)).split(";"):
        op.execute(statement)
    if words is POSTGRESQL:
        # Compressing a large pack would take longer than the rest of its round.
        op.execute("ALTER TABLE support_packs ALTER COLUMN entries SET STORAGE EXTERNAL")
