"""Index notation: subscripts → network → path → program."""
