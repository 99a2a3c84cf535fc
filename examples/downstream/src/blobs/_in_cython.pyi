import numpy as np
from numpy.typing import NDArray

def difference_of_gaussians(
    image: NDArray[np.float32], narrow: float, wide: float
) -> NDArray[np.float32]: ...
def mix_channels(images: NDArray[np.float32], matrix: NDArray[np.float32]) -> NDArray[np.float32]: ...
