"""Tocsin: event-driven security detection."""

__version__ = "0.1.0"
