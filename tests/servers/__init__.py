"""Real servers for tests and benchmarks, as processes on free loopback ports."""
