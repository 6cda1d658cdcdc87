"""ONNX Runtime sessions, set up the same way everywhere."""

import os

import onnxruntime

_ERRORS_ONLY = 3
_PREFERRED = ("CUDAExecutionProvider", "CPUExecutionProvider")


def thread_count() -> int:
    """OMP_NUM_THREADS, as Ray and job schedulers set it, or else every core that we may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ERRORS_ONLY
    options.intra_op_num_threads = thread_count()
    # A plan for each input size would keep a buffer for each, and images come in many sizes.
    options.enable_mem_pattern = False
    # Between runs the cores belong to decoding and to our own kernel.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers = [name for name in _PREFERRED if name in onnxruntime.get_available_providers()]
    return onnxruntime.InferenceSession(model, options, providers)
