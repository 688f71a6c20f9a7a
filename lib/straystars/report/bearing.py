"""Which settings bear on which half of a search. Each is a key, or the start of some."""

READING = ("release", "columns", "read.profiles", "corrections.", "vetting.")
SELECTING = ("seed", "scan.", "network.")
JUDGING = ("seed", "sun.", "distance.", "traceback.", "verdict.", "crossmatch.")
