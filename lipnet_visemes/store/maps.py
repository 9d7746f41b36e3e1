"""The files that describe a run's maps, for those who write them and those who read them."""

MEASURES, PLACES, SIZES = "map-measures.csv", "map-places.csv", "map-sizes.csv"
MERGES, POSES = "map-merges.csv", "map-poses.csv"
PUBLISHED = "published"  # a kind of map in SIZES
