"""Reading AIS, and matching its vessels to ships."""
