"""Output directories: immutable parts, their receipts, and the manifest that commits them."""
