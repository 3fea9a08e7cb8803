"""Every Prometheus metric. No label holds an address or anything else that comes from an event."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

READY = Gauge("tocsin_ready", "Whether the service is connected and working", ["service"])
RESTARTS = Counter("tocsin_restarts", "Times a service started over after a server failed", ["service"])
BATCH_SECONDS = Histogram("tocsin_batch_seconds", "Time to process and commit one batch", ["service"])
LAG = Gauge("tocsin_lag_records", "Records waiting in the partitions that this process owns", ["topic"])
GAP_RECORDS = Counter("tocsin_gap_records", "Records deleted before they were read or rebuilt from", ["topic"])
FOREIGN_RECORDS = Counter("tocsin_foreign_records", "Records in Tocsin's own topics that it cannot read", ["topic"])

RECORDS = Counter("tocsin_records", "Raw records read, as accepted, ignored or rejected", ["topic", "outcome"])
CLAMPED = Counter("tocsin_clamped_events", "Events dated in the future and given the present time", ["topic"])
SILENT = Gauge("tocsin_source_silent", "Whether a raw topic has long yielded no event", ["topic"])

EVENTS = Counter("tocsin_events", "Events that changed state", ["view"])
REPEATS = Counter("tocsin_repeated_events", "Events dropped because they had changed state already", ["view"])
LATE = Counter("tocsin_late_events", "Events scored over five minutes behind their entity's newest", ["view"])
ENTITIES = Gauge("tocsin_entities", "Entities held by this process", ["view"])
EVICTED = Counter("tocsin_evicted_entities", "Entities dropped to stay under the cap", ["view"])
WATERMARK = Gauge("tocsin_watermark_seconds", "The event time that every source has reached", ["view"])
REBUILDS = Counter("tocsin_rebuilds", "Partitions rebuilt from Kafka because Redis had lost state", ["view"])
FINDINGS = Counter("tocsin_findings", "Findings published", ["stream", "rule", "severity"])

MODEL = Gauge("tocsin_model_info", "The bundles in use, as active or shadow", ["model", "role", "version"])
MODEL_REFUSED = Gauge("tocsin_model_refused", "Whether the bundle meant for a role is unusable", ["model", "role"])
SCORES = Counter("tocsin_scores", "Events by the tenth that their score lies in", ["model", "role", "band"])
SHADOW = Counter(
    "tocsin_shadow_events",
    "Events by whose threshold they reach: both, neither, active or shadow",
    ["model", "reached"],
)

INGESTED = Counter("tocsin_gateway_events", "Events answered by the gateway, as accepted or rejected", ["outcome"])
ASSESSMENTS = Counter("tocsin_gateway_assessments", "Logins assessed", ["decision", "degraded"])
ASSESS_SECONDS = Histogram(
    "tocsin_gateway_assess_seconds",
    "Time to assess one login",
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1),
)
REFUSED_CALLS = Counter("tocsin_gateway_refused_calls", "Calls that the gateway ended with an error", ["code"])
REACHABLE = Gauge("tocsin_gateway_reachable", "Whether the gateway reaches Kafka, and Redis", ["server"])

STORED = Counter("tocsin_stored_findings", "Findings read by the notifier, as new or duplicate", ["outcome"])
INCIDENTS = Counter("tocsin_incidents", "Security incidents that opened at, or rose to, a severity", ["severity"])
CLINICAL_INCIDENTS = Counter(
    "tocsin_clinical_incidents", "Incidents of patients that opened at, or rose to, a severity", ["severity"]
)
DELIVERIES = Counter("tocsin_deliveries", "Attempts to notify, as delivered or failed", ["channel", "outcome"])
OUTBOX = Gauge("tocsin_outbox_pending", "Notifications not yet delivered", ["channel"])
