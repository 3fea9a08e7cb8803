"""The incident database as it is today. A change needs a migration; a test compares the two."""

import sqlalchemy as sa

metadata = sa.MetaData()


def _table(name: str, *, keys: dict[str, type], **columns: type) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        *(sa.Column(key, kind, primary_key=True) for key, kind in keys.items()),
        *(sa.Column(column, kind, nullable=False) for column, kind in columns.items()),
    )


# Times are epoch seconds, a severity is its rank, and a document is the whole thing as JSON.
incidents = _table(
    "incidents",
    keys={"id": sa.Text},
    subject=sa.Text,
    severity=sa.SmallInteger,
    first_seen=sa.Double,
    last_seen=sa.Double,
    document=sa.Text,
)
findings = _table("findings", keys={"id": sa.Text}, incident=sa.Text, time=sa.Double, document=sa.Text)
outbox = _table("outbox", keys={"id": sa.Text, "channel": sa.Text}, body=sa.Text, due=sa.Double, attempts=sa.Integer)
outbox.append_column(sa.Column("last_error", sa.Text))
offsets = _table("offsets", keys={"topic_id": sa.Text, "partition": sa.Integer}, next=sa.BigInteger)

sa.Index("incidents_by_subject", incidents.c.subject, incidents.c.last_seen)
sa.Index("incidents_by_urgency", incidents.c.severity, incidents.c.last_seen)
sa.Index("findings_by_incident", findings.c.incident, findings.c.time)
sa.Index("outbox_by_due", outbox.c.channel, outbox.c.due)
