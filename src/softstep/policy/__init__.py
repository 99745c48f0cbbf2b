"""Should we, and when? Pure: the clock is an argument."""
