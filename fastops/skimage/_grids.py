"""The even grid of points from which scikit-image starts superpixels and watersheds."""

import math


def even_grid(shape: tuple[int, ...], points: float) -> tuple[slice, ...]:
    """Return slices that pick about so many points, equally far apart along each axis that is long enough."""
    if math.prod(shape) <= points:
        return (slice(0, None, 1),) * len(shape)
    pitches, free = [0.0] * len(shape), sorted(range(len(shape)), key=shape.__getitem__)
    while free:
        pitch = (math.prod(shape[axis] for axis in free) / points) ** (1 / len(free))
        if pitch <= shape[free[0]]:
            break
        shortest = free.pop(0)
        pitches[shortest] = shape[shortest]  # it gets one point, and the others share them all
    for axis in free:
        pitches[axis] = pitch
    return tuple(slice(int(pitch // 2), None, round(pitch)) for pitch in pitches)
