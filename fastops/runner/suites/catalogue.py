"""The cases for fastops' own operators. Names are stable: stored results are matched by them."""

from functools import cache

from fastops.runner.suites.augmentation import augmentation_cases
from fastops.runner.suites.cases import Case
from fastops.runner.suites.cliffs import cliff_cases
from fastops.runner.suites.edges import edge_cases
from fastops.runner.suites.filters import filter_cases, float_image_cases
from fastops.runner.suites.fusion import fusion_cases
from fastops.runner.suites.geometry import geometry_cases
from fastops.runner.suites.label_statistics import label_cases
from fastops.runner.suites.morphology import morphology_cases, reduction_cases
from fastops.runner.suites.networks import network_cases
from fastops.runner.suites.regions import region_cases
from fastops.runner.suites.vision import vision_cases


@cache
def catalogue() -> tuple[Case, ...]:
    """Return every built-in case, in the order of their ids."""
    return (
        *filter_cases(),
        *network_cases(),
        *morphology_cases(),
        *vision_cases(),
        *region_cases(),
        *label_cases(),
        *geometry_cases(),
        *float_image_cases(),
        *fusion_cases(),
        *reduction_cases(),
        *edge_cases(),
        *cliff_cases(),
        *augmentation_cases(),
    )
