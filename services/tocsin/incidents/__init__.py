"""Incidents: findings gathered into units of work for an analyst."""
