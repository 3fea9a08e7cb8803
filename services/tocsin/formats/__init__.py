"""Readers: records in the formats that users already have become events."""
