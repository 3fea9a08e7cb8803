"""Simulated logins. No public set has real logins with labelled takeovers."""
