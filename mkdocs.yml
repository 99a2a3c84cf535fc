site_name: fastops
site_dir: build/site
use_directory_urls: false # so that it can be read from the disk
strict: true
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: true, warn_missing_types: false }
            show_root_toc_entry: false
            show_source: false
            show_if_no_docstring: true
            filters: ["!^_"]
nav:
  - index.md
  - building.md
  - Existing code:
      - accelerate.md
      - scipy.md
      - skimage.md
      - fuse.md
  - Images:
      - operators.md
      - morphology.md
      - geometry.md
      - regions.md
      - label-statistics.md
      - missing-data.md
      - vision.md
      - augmentation.md
      - dask.md
      - dask-objects.md
  - Networks:
      - onnx.md
      - quantized-models.md
      - onnx-operators.md
      - networks.md
      - layouts.md
  - The machine:
      - dispatch.md
      - planner.md
      - benchmarking.md
  - Performance:
      - Scikit-image: skimage-performance.md
      - Images: performance.md
      - Image analysis: analysis-performance.md
      - Fused programs: fuse-performance.md
      - Networks: network-performance.md
      - Awkward inputs: cliff-performance.md
      - Estimates for NEON: neon-performance.md
  - For developers:
      - libraries.md
      - architecture.md
      - algorithms.md
  - Reference:
      - reference/fastops.md
      - reference/ndimage.md
      - reference/skimage.md
      - reference/image.md
      - reference/nn.md
      - reference/elementwise.md
      - reference/layout.md
      - reference/onnx.md
      - reference/dask.md
      - reference/planner.md
      - reference/runner.md
