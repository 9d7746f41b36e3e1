"""The names that a study's run folder uses, for those who write it and those who read it."""

SSD, MS, SI, DSD, DSD_AND_DATA, REFERENCE = PROTOCOLS = "SSD", "MS", "SI", "DSD", "DSD&D", "reference"
EVERYONE = "all"
FOLD_MAPS = "fold-maps.csv"


def all_but(speaker: str) -> str:
    return f"not {speaker}"
