"""Operators of `image`, and `skimage`'s grey, that work on whole pixels of interleaved channels.

==============  ==========================================================================================
`warp`          `warp_affine`, `warp_perspective` and `remap`, over tiles of the output
`warp_exact`    outputs one by one in float64: for float64 images, and for what the vector loops leave
`shrink`        linear `resize` without antialiasing, which reads only the pixels around each output
`conversion`    chains of steps on each pixel: colour spaces, orders of channels, float16 and int16
`batches`       the view of an (N, H, W, C) array that those share
`micro/`        the vector loops: `warp`, `shrink` and `conversion`
==============  ==========================================================================================

`image.warp_affine` calls `warp`, where `prepare_warp` cuts the batch into tiles and `run_warp` hands them to
the threads. The micro-kernel `locate` finds the source of each group of eight outputs in a tile, and sorts
the groups into those whose windows lie inside the image, across its edge, or outside. `sample` interpolates
the first kind where they lie. The windows of the second are copied together with their borders, and then go
through `sample` too. Nearest pixels are only copied, most of them by `locate` itself.
"""
