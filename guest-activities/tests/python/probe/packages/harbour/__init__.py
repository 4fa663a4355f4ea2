"""A package that the probe imports only inside a function."""
