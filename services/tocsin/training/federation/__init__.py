"""Training one model across sites that keep their data."""
