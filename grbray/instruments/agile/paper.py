"""The observing conditions and rules that the paper states. Its exposures are without energy dispersion."""

EXPOSURE = 40e3  # cm² s at the centre of a typical pass
MIN_EXPOSURE = 20e3
G_ISO, G_ISO_STD = 10.4, 3.0
FLUX_SLOPE = 0.523  # the density of bursts in log10 F is exp(-log10 F / slope)

# A background window has the shorter length, and is extended until it holds the counts that Li & Ma needs.
MIN_BACKGROUND_HOURS, MAX_BACKGROUND_HOURS = 6, 32
MIN_COUNTS = 10
