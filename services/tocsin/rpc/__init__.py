"""The messages and stubs of `proto/tocsin/v1`. `make stubs` generates the modules here."""
