"""What `ndimage` and `image` share between their arguments and the drivers."""
