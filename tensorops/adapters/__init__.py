"""tensorops inside other libraries. Each adapter imports its library; this package imports none."""
