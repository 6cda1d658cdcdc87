"""Still imagery of any size: reading, tiling, merging and georeferencing."""
