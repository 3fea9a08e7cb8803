"""Offline work: data sets, training and simulated traffic."""
