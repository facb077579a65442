"""Benchmarks of tensorops. benchmarks/README.md lists the commands."""
