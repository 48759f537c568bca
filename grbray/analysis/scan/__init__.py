"""A search of every time and direction, with no trigger."""
