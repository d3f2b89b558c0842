"""An autotuned Triton matrix product, as a careful user of Triton would write it."""

# mypy: disable-error-code="misc"

from typing import Any

import triton
import triton.language as tl

# Rows, columns and depth of a tile; warps; stages.
TILINGS = [
    (128, 256, 64, 8, 3),
    (128, 256, 64, 8, 4),
    (256, 128, 64, 8, 4),
    (128, 128, 64, 8, 4),
    (128, 128, 64, 4, 4),
    (128, 128, 32, 4, 4),
    (128, 64, 64, 4, 5),
    (64, 128, 64, 4, 5),
    (64, 64, 128, 4, 4),
    (16, 64, 256, 4, 4),
    (16, 32, 256, 2, 5),
]
CONFIGS = [
    triton.Config(
        {"ROWS": m, "COLUMNS": n, "DEPTH": k}, num_warps=warps, num_stages=stages
    )
    for m, n, k, warps, stages in TILINGS
]


@triton.autotune(CONFIGS, key=["M", "N", "K"])
@triton.jit
def product_kernel(  # type: ignore[no-untyped-def]  # Triton reads the annotations itself.
    a,
    b,
    c,
    M,
    N,
    K: tl.constexpr,
    b_row_stride,
    b_column_stride,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
):
    # Tiles are walked in bands of eight tile rows, which share their columns of B in L2.
    band_tiles = 8 * tl.cdiv(N, COLUMNS)
    band, place = tl.program_id(0) // band_tiles, tl.program_id(0) % band_tiles
    band_rows = tl.minimum(tl.cdiv(M, ROWS) - 8 * band, 8)
    i = (8 * band + place % band_rows) * ROWS + tl.arange(0, ROWS)
    j = place // band_rows * COLUMNS + tl.arange(0, COLUMNS)
    k = tl.arange(0, DEPTH)

    # Rows and columns beyond the edge wrap around, so the loads need no mask; K is whole tiles.
    tl.static_assert(K % DEPTH == 0)
    a_tile = a + (i % M)[:, None] * K + k[None, :]
    b_tile = b + k[:, None] * b_row_stride + (j % N)[None, :] * b_column_stride
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for _ in range(K // DEPTH):
        total = tl.dot(tl.load(a_tile), tl.load(b_tile), total)
        a_tile += DEPTH
        b_tile += DEPTH * b_row_stride
    inside = (i < M)[:, None] & (j < N)[None, :]
    tl.store(c + i[:, None] * N + j[None, :], total.to(c.dtype.element_ty), inside)


def product(a: Any, b: Any, c: Any) -> Any:
    """c = a @ b, for dense a and c, and a b with any strides."""
    (m, k), n = a.shape, b.shape[1]

    def grid(tile: dict[str, int]) -> tuple[int]:
        return (triton.cdiv(m, tile["ROWS"]) * triton.cdiv(n, tile["COLUMNS"]),)

    product_kernel[grid](a, b, c, m, n, k, *b.stride())
    return c
