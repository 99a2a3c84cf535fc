"""Real backends: OpenCL's devices, PyTorch's GPUs, and PyTorch's CPU in their stead.

`make test-gpu` sets DEVICE_KIND. A device of that kind must then be present, and OpenCL need not be.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fastops import image
from fastops.cli import main
from fastops.layout import DataLayout, LayoutOptimizer
from fastops.planner import OpenCLBackend, Planner, Step, TorchBackend, available_backends, conformance
from fastops.planner._jobs import OPERATORS
from fastops.planner.backends import WHAT_TO_INSTALL
from fastops.planner.backends.opencl_queue import type_name
from tests.planner.simulated import Held, Simulated

X = np.random.default_rng(0).random((200, 300), np.float32)
KIND = os.environ.get("DEVICE_KIND")
peer = pytest.mark.peer


@pytest.fixture(scope="module")
def backends():
    found = available_backends()
    if KIND:
        found = [one for one in found if one.device_info().kind == KIND]
        assert found, f"no {KIND} was found. {WHAT_TO_INSTALL}"
        return found
    assert any(isinstance(one, OpenCLBackend) for one in found), "install an OpenCL driver, such as PoCL"
    return [*found, TorchBackend("cpu")]


@pytest.fixture
def opencl(backends):
    if not any(isinstance(one, OpenCLBackend) for one in backends):
        pytest.skip(f"OpenCL has no {KIND}")
    return OpenCLBackend()


@peer
@pytest.mark.parametrize("op", OPERATORS)
def test_conformance(backends, op):
    for backend in backends:
        supported = [conformance.check(backend, case) for case in conformance.cases() if case.op == op]
        assert all(supported) if backend.supports(op, np.dtype(float)) else any(supported)


@peer
@pytest.mark.parametrize("lanes", [4, 8])
def test_conformance_with_the_narrower_vectors_of_other_devices(opencl, lanes):
    opencl._queue.lanes = lanes
    conformance.check_backend(opencl)


@pytest.mark.parametrize("op", OPERATORS)
def test_the_suite_notices_one_wrong_value(op):
    class Faulty(Simulated):
        def execute(self, name, *arrays, **options):
            result = super().execute(name, *arrays, **options)
            last = (result if isinstance(result, Held) else result[-1]).array.reshape(-1)[-1:]
            last[...] = ~last if last.dtype.kind != "f" else last * 1.001 + 0.01
            return result

    others = set(OPERATORS) - {op}
    unsupported = conformance.check_backend(Simulated(lacks=others))
    assert {name.partition("(")[0] for name in unsupported} == others
    with pytest.raises(AssertionError, match=op):
        conformance.check_backend(Faulty(lacks=others))


@pytest.mark.parametrize("op", ["matmul", "conv2d"])
def test_the_suite_notices_tf32_that_is_used_only_on_whole_tiles(op):
    class Rounding(Simulated):
        def execute(self, name, *arrays, **options):
            if all(length % 32 == 0 for length in arrays[1].array.shape[:2]):
                bits = [(held.array.view("u4") + 2**12) >> 13 << 13 for held in arrays]
                arrays = [Held(each.view("f4")) for each in bits]
            return super().execute(name, *arrays, **options)

    with pytest.raises(AssertionError, match=op):
        conformance.check_backend(Rounding(lacks=set(OPERATORS) - {op}))


def test_a_backend_that_supports_nothing_does_not_conform():
    with pytest.raises(AssertionError, match="no case"):
        conformance.check_backend(Simulated(lacks=OPERATORS))


@peer
def test_threads_share_a_backend(backends):
    for backend in backends:
        planner = Planner(backend)
        with ThreadPoolExecutor(4) as pool:
            sums = pool.map(lambda i, planner=planner: planner.run("add", X, i, target="gpu"), range(100))
            assert all(np.array_equal(found, X + i) for i, found in enumerate(sums))


@peer
def test_an_axis_of_length_one_may_have_any_stride(backends):
    for backend in backends:
        for x in (X[:1][::-1], X[:1, 0][::-1], np.zeros(1, "f4,u1")["f0"]):
            np.testing.assert_array_equal(Planner(backend).run("add", x, 1, target="gpu"), x + 1)


@peer
def test_too_large_an_array_is_a_memory_error(backends):
    for backend in backends:
        column, row = (backend.upload(np.ones(shape, np.float32)) for shape in ((2**23, 1), 2**23))
        with pytest.raises(MemoryError):
            backend.execute("add", column, row)
        assert backend.download(backend.execute("add", row, row))[-1] == 2


@peer
def test_opencl_is_not_offered_more_than_its_largest_array(opencl):
    largest, allowed = opencl.device_info().largest_array_bytes, opencl._device.max_mem_alloc_size
    assert 0.9 * allowed < largest < allowed
    x = np.broadcast_to(np.uint8(1), largest + 1)
    assert "the device allows" in Planner(opencl).choose("transpose", x).reason


@peer
def test_a_full_cuda_device_falls_back_and_recovers():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    planner, x = Planner(TorchBackend("cuda")), np.ones(2**25, np.float32)
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 1.5 * x.nbytes
    torch.cuda.set_per_process_memory_fraction(room / planner.device().device_info().memory_bytes)
    try:
        with pytest.warns(RuntimeWarning, match="ran out of memory"):
            assert (planner.run("add", x, 1, target="gpu") == 2).all()
        np.testing.assert_array_equal(planner.run("add", X, 1, target="gpu"), X + 1)
        assert planner.decisions[-1].target == "gpu"
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@peer
@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.parametrize("library", [OpenCLBackend, TorchBackend])
def test_a_forked_child_falls_back(backends, library):
    devices = [str(one._device) if library is TorchBackend else 0 for one in backends if type(one) is library]
    if not devices:
        pytest.skip(f"{library.__name__} has no {KIND}")
    backend = f"{library.__name__}({devices[0]!r})"
    code = f"""
import os, signal
import numpy as np
from fastops.planner import *
planner, x = Planner({backend}), np.ones(10**6)
planner.run("add", x, x, target="gpu")
if os.fork() == 0:
    signal.alarm(60)
    print(planner.run("add", x, x, target="gpu")[0], flush=True)
    try:
        {backend}
    except RuntimeError:
        print("refused", Planner.auto().run("add", x[:9], 1, target="cpu")[0], flush=True)
    os._exit(0)
os.wait()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "2.0\nrefused 2.0\n"
    assert "does not survive a fork" in done.stderr


@peer
def test_calibrating_and_then_planning_for_real(backends, capsys):
    def devices():
        assert main(["info", "--json"]) == 0
        return json.loads(capsys.readouterr().out)["devices"]

    name = backends[0].device_info().name
    assert (devices()[0]["name"], devices()[0]["break_even"]) == (name, None)
    assert main(["calibrate"]) == 0
    assert "break-even" in capsys.readouterr().out
    assert set(devices()[0]["break_even"]) == set(OPERATORS)
    assert LayoutOptimizer().preferred_layout(name, "convolution") in (DataLayout.NCHW, DataLayout.NHWC)
    planner = Planner(backends[0])
    assert planner.calibrated
    for case in conformance.cases():
        if backends[0].supports(case.op, np.dtype(float)):
            assert planner.choose(case.op, *case.args, **case.kwargs).device_seconds > 0, case
    plan = planner.plan([Step("gaussian_blur", 3), Step("matmul", X.T), Step("normalize")], X)
    np.testing.assert_allclose(plan(X), image.normalize(image.gaussian_blur(X, 3) @ X.T), atol=1e-4)


@pytest.mark.parametrize(
    ("make", "extra"), [(OpenCLBackend, "opencl"), (lambda: TorchBackend("cuda"), "torch")]
)
def test_a_missing_package_names_its_extra(monkeypatch, make, extra):
    for module in ("pyopencl", "torch"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"extra '{extra}'"):
        make()
    assert available_backends() == []


@peer
def test_a_missing_torch_device_names_what_there_is():
    pytest.importorskip("torch")
    with pytest.raises(ValueError, match=r"device is 'cuda:99'.*has only cpu"):
        TorchBackend("cuda:99")


@peer
def test_a_missing_opencl_device_names_what_there_is(monkeypatch, opencl):
    with pytest.raises(ValueError, match=r"device is 99, but the OpenCL devices are 0: "):
        OpenCLBackend(99)
    info = opencl.device_info()
    assert (
        OpenCLBackend(info.name).device_info() == OpenCLBackend(info.name[:6].upper()).device_info() == info
    )
    monkeypatch.setattr("pyopencl.get_platforms", list)
    with pytest.raises(OSError, match="install the driver"):
        OpenCLBackend()


@pytest.mark.parametrize(("letter", "name"), [("L", "u4"), ("I", "u4"), ("L", "u8"), ("Q", "u8")])
def test_opencl_types_do_not_follow_the_size_of_c_long(letter, name):
    """The letter of uint32 is "L" on Windows, and that of uint64 is on Linux."""

    class Dtype:
        char, str = letter, np.dtype(name).str

    assert type_name(Dtype) == {"u4": "uint", "u8": "ulong"}[name]
