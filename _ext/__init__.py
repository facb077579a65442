"""The compiled engine. Private: see docs/architecture.md."""
