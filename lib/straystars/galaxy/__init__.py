"""The Milky Way: frames, potentials, orbits, escape speed, dust and stellar properties."""
