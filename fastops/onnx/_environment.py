"""The functions of the `onnxruntime` module that programs call around their sessions."""

PROVIDER = "CPUExecutionProvider"
INTERFACE_VERSION = "1.32.0"  # the release of ONNX Runtime whose interface this package follows


def get_available_providers() -> list[str]:
    """Return the one provider that there is, the CPU's."""
    return [PROVIDER]


def get_all_providers() -> list[str]:
    """Return the one provider that there is, the CPU's."""
    return [PROVIDER]


def get_device() -> str:
    """Return "CPU"."""
    return "CPU"


def get_version_string() -> str:
    """Return the release of ONNX Runtime whose interface this is. fastops' own is `fastops.__version__`."""
    return INTERFACE_VERSION


def set_default_logger_severity(severity: int) -> None:
    """Do nothing: fastops keeps no log."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Do nothing: fastops keeps no log."""


def disable_telemetry_events() -> None:
    """Do nothing: fastops has no telemetry."""


def enable_telemetry_events() -> None:
    """Do nothing: fastops has no telemetry."""


def preload_dlls(cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: object = None) -> None:
    """Do nothing: fastops needs no libraries of a GPU."""
