"""The general path, for the dtypes and the unaligned data that the core does not take."""
