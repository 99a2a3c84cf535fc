import platform
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

import fastops

pytestmark = [
    pytest.mark.native,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86-64 code"),
]


def test_wide_instructions_stay_in_their_tiers():
    """Anywhere else they would crash an older CPU."""
    with_avx, with_avx512 = set(), set()
    for module in Path(fastops.__file__).parent.rglob("*" + sysconfig.get_config_var("EXT_SUFFIX")):
        code = subprocess.check_output(["objdump", "--disassemble", "--no-show-raw-insn", module], text=True)
        if re.search(r":\tv[a-z]", code):
            with_avx.add(module.parent.name)
        if re.search(r"%zmm|%k[0-7]", code):
            with_avx512.add(module.parent.name)
    assert with_avx == {"avx2", "avx512"}
    assert with_avx512 == {"avx512"}
