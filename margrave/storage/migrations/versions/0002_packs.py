"""Swarms, feature weights, row choices and class vectors beside support sets; time limits and the outlook."""

from alembic import op

revision = "0002"
down_revision = "0001"

STATEMENTS = """
CREATE TABLE packs (
    task_id {id} NOT NULL,
    attempt INTEGER NOT NULL,
    part TEXT NOT NULL,
    piece INTEGER NOT NULL DEFAULT 0,
    entries TEXT NOT NULL,
    FOREIGN KEY (task_id) REFERENCES tasks (id) ON DELETE CASCADE,
    PRIMARY KEY (task_id, attempt, part, piece)
);
{storage}
INSERT INTO packs SELECT task_id, attempt, 'support', 0, entries FROM support_packs;
{drop_view}
ALTER TABLE jobs ADD COLUMN outlook JSON;
ALTER TABLE jobs ADD COLUMN read_until {moment};
ALTER TABLE rounds ADD COLUMN hurry_at {moment}
"""

VIEW = """
{create} VIEW {view} AS
SELECT tasks.job_id, rounds.number AS round, tasks.path, tasks.position, {columns}
FROM tasks
JOIN rounds ON rounds.id = tasks.round_id
JOIN packs ON packs.task_id = tasks.id AND packs.attempt = tasks.attempt AND packs.part = '{part}'
CROSS JOIN {entries} AS entry {join}
WHERE tasks.state = 'done' {condition}
"""

# A column is a real number unless it has a type.
VIEWS = {
    "support_sets": ("support", "pair:INTEGER row_id:BIGINT coefficient"),
    "swarms": (
        "swarm",
        "bacterium:INTEGER c gamma fitness accuracy support_share sample_rows:BIGINT "
        "best_c best_gamma best_fitness swarm_c swarm_gamma swarm_fitness",
    ),
    "feature_weights": ("feature_weights", "feature:BIGINT weight kept:INTEGER"),
    "row_choices": ("row_choices", "row_id:BIGINT kept:INTEGER"),
    "class_vectors": ("class_vectors", "row_id:BIGINT forest:INTEGER"),
}

SQLITE = {
    "id": "INTEGER",
    "moment": "DATETIME",
    "storage": "",
    "drop_view": "DROP VIEW support_sets;",
    "create": "CREATE",
    "entries": "json_each(packs.entries)",
    "field": "json_extract(entry.value, '$[{}]')",
    "shares": "CROSS JOIN json_each(entry.value) AS share",
    "class": "share.key - 3",
    "share": "CAST(share.value AS DOUBLE)",
}
POSTGRESQL = {
    "id": "BIGINT",
    "moment": "TIMESTAMP WITH TIME ZONE",
    # Compressing a large pack would take longer than the rest of its round.
    "storage": "ALTER TABLE packs ALTER COLUMN entries SET STORAGE EXTERNAL;",
    # Replacing a view keeps the rights granted on it, and users' own views of it.
    "drop_view": "",
    "create": "CREATE OR REPLACE",
    "entries": "json_array_elements(CAST(packs.entries AS json))",
    "field": "CAST(entry.value ->> {} AS DOUBLE PRECISION)",
    "shares": "CROSS JOIN json_array_elements_text(entry.value) WITH ORDINALITY AS share (value, place)",
    "class": "CAST(share.place - 4 AS INTEGER)",
    "share": "CAST(share.value AS DOUBLE PRECISION)",
}


def upgrade() -> None:
    words = SQLITE if op.get_bind().dialect.name == "sqlite" else POSTGRESQL
    for statement in STATEMENTS.format(**words).split(";"):
        op.execute(statement)
    for view, (part, fields) in VIEWS.items():
        columns, join, condition = [], "", ""
        for index, (name, _, kind) in enumerate(field.partition(":") for field in fields.split()):
            value = words["field"].format(index)
            columns.append(f"CAST({value} AS {kind}) AS {name}" if kind else f"{value} AS {name}")
        if view == "class_vectors":
            total = words["field"].format(2)
            columns += [f"{words['class']} AS class", f"{words['share']} / NULLIF({total}, 0) AS probability"]
            join, condition = words["shares"], f"AND {words['class']} >= 0"
        fill = {"view": view, "part": part, "columns": ", ".join(columns), "join": join, "condition": condition}
        op.execute(VIEW.format(**fill, create=words["create"], entries=words["entries"]))
    op.execute("DROP TABLE support_packs")
