"""Likelihoods, nulls, the sampler, flux and position. Arrays only."""
