"""Measures how many operations a second the GPU's units can do, with nothing else to do."""

import json

import cupy
from timing import median_seconds

CHAINS = 8
STEPS = 16384
THREADS = 256

SOURCE = """
extern "C" __global__ void spin(REAL *out, REAL a, REAL b) {
    REAL x[CHAINS], sum = 0;
    for (int c = 0; c < CHAINS; c++) x[c] = a + threadIdx.x + c;
    #pragma unroll 64
    for (int step = 0; step < STEPS; step++)
        for (int c = 0; c < CHAINS; c++) x[c] = OPERATION;
    for (int c = 0; c < CHAINS; c++) sum += x[c];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
"""

READER = """
extern "C" __global__ void scan(const uint4 *words, unsigned *out) {
    unsigned any = 0;
    words += (size_t)blockIdx.x * blockDim.x * CHAINS + threadIdx.x;
    for (int c = 0; c < CHAINS; c++) {
        uint4 word = words[c * blockDim.x];
        any |= word.x | word.y | word.z | word.w;
    }
    if (any == 0) *out = 1;
}
"""


def rate(real: str, operation: str) -> float:
    dtype = cupy.float32 if real == "float" else cupy.float64
    macros = {"REAL": real, "OPERATION": operation, "CHAINS": CHAINS, "STEPS": STEPS}
    header = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    kernel = cupy.RawKernel(header + SOURCE, "spin", options=("--use_fast_math",))
    device = cupy.cuda.Device()
    blocks: int = 64 * device.attributes["MultiProcessorCount"]
    out = cupy.empty(blocks * THREADS, dtype)

    def call() -> None:
        kernel((blocks,), (THREADS,), (out, dtype(0.999), dtype(0.5)))
        device.synchronize()

    call()
    return blocks * THREADS * CHAINS * STEPS / median_seconds(call)


def bytes_written() -> float:
    buffer = cupy.empty(1 << 31, cupy.uint8)

    def call() -> None:
        for _ in range(8):
            buffer.data.memset_async(0x5A, buffer.size)
        cupy.cuda.Device().synchronize()

    call()
    return 8 * int(buffer.size) / median_seconds(call)


def bytes_read() -> float:
    buffer = cupy.random.randint(1, 1 << 30, 1 << 29, cupy.int32)
    out = cupy.zeros(1, cupy.uint32)
    kernel = cupy.RawKernel(f"#define CHAINS {CHAINS}\n{READER}", "scan")
    size = int(buffer.nbytes)

    def call() -> None:
        for _ in range(8):
            kernel((size // (16 * CHAINS * THREADS),), (THREADS,), (buffer, out))
        cupy.cuda.Device().synchronize()

    call()
    return 8 * size / median_seconds(call)


if __name__ == "__main__":
    units = {
        "rsqrt": rate("float", "rsqrtf(x[c])"),
        "f32": rate("float", "x[c] * a + b"),
        "f64": rate("double", "x[c] * a + b"),
        "read": bytes_read(),
        "write": bytes_written(),
    }
    print(json.dumps(units))
