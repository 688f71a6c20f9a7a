"""Mock stars, and what Gaia would measure of them."""
