"""Calls tuplewise with NumPy's arrays moved to a library and a device, and brings the results back.

Each result is checked to be of that library, and on that device.
"""

import dataclasses
import subprocess
import sys
import textwrap
from contextlib import ExitStack
from functools import partial

import numpy as np
import tuplewise as tw


class Place(ExitStack):
    def __init__(self, **options):
        super().__init__()
        self.options = options

    def put(self, array):
        return array

    def get(self, array):
        assert isinstance(array, (np.ndarray, np.generic))
        return array

    def __getattr__(self, name):
        def call(*arguments, **options):
            options = self.options | self.sent(options)
            return self.fetched(getattr(tw, name)(*self.sent(arguments), **options))

        return call

    def sent(self, value):
        if isinstance(value, dict):
            return {key: self.sent(item) for key, item in value.items()}
        if isinstance(value, tuple):
            return tuple(map(self.sent, value))
        is_numbers = isinstance(value, np.ndarray) and value.dtype.kind not in "OSTU"
        return self.put(value) if is_numbers else value

    def fetched(self, result):
        if dataclasses.is_dataclass(result) or isinstance(result, tw.Groups):
            return type(result)(**{key: self.fetched(it) for key, it in vars(result).items()})
        if isinstance(result, list):
            return list(map(self.fetched, result))
        if isinstance(result, np.ndarray) and result.dtype.kind in "OSTU":
            return result
        if isinstance(result, tuple):
            fetched = getattr(result, "_make", tuple)(map(self.fetched, result))
            for key, it in getattr(result, "__dict__", {}).items():
                setattr(fetched, key, self.fetched(it))
            return fetched
        return result if result is None or type(result) is int else self.get(result)


class Torch(Place):
    def __init__(self, device):
        super().__init__()
        self.torch, self.device = __import__("torch"), device

    def put(self, array):
        return self.torch.from_numpy(array.copy(order="K")).to(self.device)

    def get(self, array):
        assert isinstance(array, self.torch.Tensor) and array.device.type == self.device
        return array.cpu().numpy()


class TorchOnASideStream(Torch):
    """An input's values arrive only after a slow kernel."""

    def __init__(self):
        super().__init__("cuda")
        self.enter_context(self.torch.cuda.stream(self.torch.cuda.Stream()))

    def put(self, array):
        values = super().put(array)
        late = self.torch.zeros_like(values)
        self.torch.cuda._sleep(10_000_000)
        return late.copy_(values)


class CuPy(Place):
    def __init__(self):
        super().__init__()
        self.cupy = __import__("cupy")

    def put(self, array):
        return self.cupy.asarray(array)

    def get(self, array):
        assert isinstance(array, self.cupy.ndarray)
        return array.get()


class CuPyOnASideStream(CuPy):
    def __init__(self):
        super().__init__()
        self.enter_context(self.cupy.cuda.Stream(non_blocking=True))
        spin = "long long end = clock64() + 10000000; while (clock64() < end) {}"
        self.spin = self.cupy.RawKernel(f'extern "C" __global__ void spin() {{ {spin} }}', "spin")

    def put(self, array):
        values = super().put(array)
        late = self.cupy.zeros_like(values)
        self.spin((1,), (1,), ())
        late[...] = values
        return late


class Jax(Place):
    """tuplewise is called in JAX's default mode, which has no 64-bit types."""

    def __init__(self, platform):
        super().__init__()
        self.jax = __import__("jax")
        self.device = self.jax.devices(platform)[0]

    def put(self, array):
        with self.jax.enable_x64(True):
            return self.jax.device_put(array, self.device)

    def get(self, array):
        assert isinstance(array, self.jax.Array) and array.device == self.device
        return np.asarray(array)


ON_THE_CPU = {
    "numpy": partial(Place, device="cpu"),
    "torch": partial(Torch, "cpu"),
    "jax": partial(Jax, "cpu"),
}
ON_A_GPU = {
    "numpy-cuda": partial(Place, device="cuda"),
    "torch-cuda": partial(Torch, "cuda"),
    "torch-stream": TorchOnASideStream,
    "cupy": CuPy,
    "cupy-stream": CuPyOnASideStream,
    "jax-cuda": partial(Jax, "gpu"),
}


def run_python(code):
    """Run a script in a process of its own, and give what it printed."""
    script = "import numpy as np\nimport tuplewise as tw\n" + textwrap.dedent(code)
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=100
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_same(found, expected):
    """The values, the shape and the type."""
    np.testing.assert_array_equal(found, expected, strict=True)


def assert_close(found, expected, tolerance=1e-12):
    """Within a share of the largest expected magnitude."""
    assert np.shape(found) == np.shape(expected)
    largest = np.abs(expected)[np.isfinite(expected)].max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * largest)


def differences(x, y, box=None):
    """x[i] - y[j], to the nearest image."""
    apart = x[:, None].astype(float) - y[None]
    return apart if box is None else apart - np.multiply(box, np.round(apart / box))
