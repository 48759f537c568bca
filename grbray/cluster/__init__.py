"""Ray: start-up, placement and fan-out."""
