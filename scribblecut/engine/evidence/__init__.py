"""What `auto` and `learned` know of an image, as costs for the partition."""
