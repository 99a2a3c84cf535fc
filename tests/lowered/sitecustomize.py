"""On PYTHONPATH, makes a process see a CPU with AVX-512 and every variant, and load the lowered kernels."""

import os
import sys
from importlib.machinery import ExtensionFileLoader, PathFinder
from importlib.util import spec_from_file_location

# The bits to set in EAX, EBX, ECX and EDX, for a leaf and subleaf
_CLAIMED = {(7, 0): (1, 0xD003_0000, 0x800, 0), (7, 1): (0x30, 0, 0, 0)}
_ZMM_STATE = 0xE0


class _ClaimingLoader(ExtensionFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        cpuid, xcr0 = module.cpuid, module.xcr0
        module.xcr0 = lambda: xcr0() | _ZMM_STATE
        module.cpuid = lambda *leaf: tuple(
            real | claimed for real, claimed in zip(cpuid(*leaf), _CLAIMED.get(leaf, [0] * 4), strict=True)
        )


class _Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name == "fastops.runtime._cpuid":
            origin = PathFinder.find_spec(name, path).origin
            return spec_from_file_location(name, origin, loader=_ClaimingLoader(name, origin))
        lowered = os.path.join(os.environ["LOWERED_KERNELS"], f"{name}.so")
        return spec_from_file_location(name, lowered) if os.path.exists(lowered) else None


if __name__ == "sitecustomize" and "LOWERED_KERNELS" in os.environ:
    sys.meta_path.insert(0, _Finder)
