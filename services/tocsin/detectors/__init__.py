"""Detectors: events in, findings out, with no I/O and no clock."""
