"""The paper's grid, photon lists and map files."""
