"""Calls a kernel of tune on PyTorch's tensors and stream, through ctypes.

    python3 pytorch_kernel.py [PATH/libtune.so.0]

The kernel is the best record in tune.db, or else the model's pick.
"""

from __future__ import annotations

import ctypes
import json
import sys
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_int64, c_size_t, c_void_p, sizeof
from typing import Any

WORKLOAD = """
size   M = 256, N = 1024, K = 512
input  X[M, K]: bf16
input  W[N, K]: bf16
let    acc[i < M, j < N] = sum(k < K, f32(X[i, k]) * f32(W[j, k]))
output Y[i < M, j < N] = bf16(max(acc[i, j], 0.0))
"""


# These mirror <tune.h>. Its structures only grow at the end, so they stay valid.
class ProblemOptions(ctypes.Structure):
    _fields_ = [("struct_size", c_size_t)] + [
        (name, c_char_p)
        for name in ("workload", "shape", "target", "source", "dynamic")
    ]


class ContextOptions(ctypes.Structure):
    _fields_ = [("struct_size", c_size_t), ("db_path", c_char_p), ("jobs", c_int64)]


class LaunchOptions(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("stream", c_void_p),
        ("arguments", POINTER(c_void_p)),
        ("argument_count", c_int64),
        ("sizes", POINTER(c_int64)),
        ("workspace", c_void_p),
        ("workspace_bytes", c_int64),
    ]


class Kernel:
    """A workload with a dynamic M, loaded in the current CUDA context."""

    def __init__(self, library: str, source: str, target: str) -> None:
        self.library = ctypes.CDLL(library)
        self.library.tune_last_error.restype = c_char_p
        self.handles: list[tuple[str, c_void_p]] = []
        what = ProblemOptions(
            sizeof(ProblemOptions),
            source=source.encode(),
            target=target.encode(),
            dynamic=b"M",
        )
        where = ContextOptions(sizeof(ContextOptions), db_path=b"tune.db")
        problem = self.open("problem", byref(what))
        context = self.open("context", byref(where))
        kernel = self.open("kernel", context, problem, None)
        self.launcher = self.open("launcher", kernel)

    def call(self, function: str, *arguments: Any) -> None:
        if self.library[function](*arguments) != 0:
            raise RuntimeError(self.library.tune_last_error().decode())

    def open(self, kind: str, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        self.call(f"tune_{kind}_open", byref(handle), *arguments)
        self.handles.append((kind, handle))
        return handle

    def close(self) -> None:
        for kind, handle in reversed(self.handles):
            self.library[f"tune_{kind}_close"](handle)

    def launch(self, stream: int, addresses: Sequence[int], rows: int) -> None:
        options = LaunchOptions(
            sizeof(LaunchOptions),
            stream=stream,
            arguments=(c_void_p * len(addresses))(*addresses),
            argument_count=len(addresses),
            sizes=(c_int64 * 1)(rows),
        )
        self.call("tune_launch", self.launcher, byref(options))


def main() -> int:
    import torch

    on_gpu = torch.cuda.is_available()
    device = "cuda" if on_gpu else "cpu"

    def small_integers(*shape: int) -> Any:
        """Their sums are exact in any order."""
        return torch.randint(-2, 3, shape, device=device).to(torch.bfloat16)

    w = small_integers(1024, 512)  # This also makes PyTorch's context current.
    library = sys.argv[1] if len(sys.argv) > 1 else "libtune.so.0"
    kernel = Kernel(library, WORKLOAD, "auto" if on_gpu else "cpu")
    stream = torch.cuda.current_stream().cuda_stream if on_gpu else 0
    right = {}
    for rows in (1, 77, 256):
        x = small_integers(rows, 512)
        y = torch.full((rows, 1024), torch.nan, dtype=torch.bfloat16, device=device)
        kernel.launch(stream, [tensor.data_ptr() for tensor in (x, w, y)], rows)
        expected = torch.relu(x.double() @ w.double().T).to(torch.bfloat16)
        right[f"M={rows}"] = torch.equal(y, expected)
    kernel.close()
    print(json.dumps({"device": device, "equal_to_pytorch": right}))
    return 0 if all(right.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
