"""From a tracker's fragments to trips, movements and counts."""
