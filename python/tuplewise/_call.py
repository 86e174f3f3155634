"""Where one call runs, and whose arrays it gives."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from ._arrays import Given
from ._bar import Bar
from ._libraries import NUMPY, Array, ArrayLike, Library
from ._native import GpuMemoryError, Output
from ._options import whole

# A name such as "cuda:0", or a `torch.device`.
Device: TypeAlias = Any
Memory: TypeAlias = int | float | str | None
Progress: TypeAlias = bool | Callable[[int, int], object]

_Result = TypeVar("_Result")


class Call:
    """The native half reads the attributes."""

    __slots__ = ("device", "gpu", "library", "memory", "on_gpu", "report", "threads")

    def __init__(
        self, device: Device, threads: int | None, memory: Memory, progress: Progress
    ) -> None:
        self.device = None if device is None else str(device).replace("cpu:0", "cpu")
        self.threads = None if threads is None else whole(threads, "threads")
        self.memory = None if memory is None else str(memory)
        self.report = progress if callable(progress) else Bar() if progress else None
        self.gpu: int | None = None
        # That of the results: the first on a GPU, or else the first that is not NumPy.
        self.library = NUMPY
        self.on_gpu: list[Library] = []

    def take(self, value: ArrayLike, name: str, exact: bool = False) -> Given:
        """Note an array that the job will read where it lies."""
        given = Given(value, name, exact)
        if given.gpu is None:
            if self.library is NUMPY:
                self.library = given.library
        elif self.gpu is None:
            self.gpu, self.library, self.on_gpu = given.gpu, given.library, [given.library]
        elif given.gpu != self.gpu:
            raise ValueError(f"{name} is on cuda:{given.gpu}, and another array on cuda:{self.gpu}")
        elif given.library not in self.on_gpu:
            self.on_gpu.append(given.library)
        return given

    def run(self, job: Callable[..., _Result], *arguments: object) -> _Result:
        """Run a native job, after the work that is queued on the caller's streams."""
        try:
            if self.gpu is None:
                return job(self, *arguments)
            for library in self.on_gpu:
                library.wait(self.gpu)
            try:
                return job(self, *arguments)
            except GpuMemoryError:
                # The library's cache may be holding the memory that we need.
                if not self.library.free_cache(self.gpu):
                    raise
            return job(self, *arguments)
        finally:
            if isinstance(self.report, Bar):
                self.report.close()

    def give(self, output: Output | None, shape: tuple[int, ...] | None = None) -> Array:
        """An output has at most two dimensions of its own."""
        if output is None:
            return None
        array = self.library.adopt(output)
        return array if shape is None else self.library.reshape(array, shape)
