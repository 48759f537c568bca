"""From an observation to its result. No files and no Ray."""
