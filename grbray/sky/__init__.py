"""Time, directions, events and pointing, for any instrument."""
