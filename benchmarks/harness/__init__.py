"""What the benchmark commands share: cases, contenders, checking, timing and reporting."""
