"""The services, and the same work in one process."""
