"""The same work on other frameworks. Each module is a program that prints its findings by rule."""
