"""The path from events to findings, whether they come from files or from Kafka."""
