from ._call import Call
from ._kinds import Kinds
from ._pair_derivatives import Forward
from ._points import Points
from ._product import Job

# An array by DLPack.
_Capsule = object
_Spread = tuple[list[float] | None, _Capsule | None]
# Whether to give the shifts, and the vectors.
_Extras = tuple[bool, bool]
_Found = tuple[Output, Output, Output | None, Output | None]
# Keys, and whether their groups are sorted, or consecutive.
_By = tuple[ArrowTable, bool, bool]

VERSION: str

class GpuMemoryError(MemoryError): ...

class Output:
    def __dlpack__(
        self, *, max_version: tuple[int, int] | None = None, **_options: object
    ) -> _Capsule: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

class ArrowTable:
    def __init__(self, stream: object) -> None: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
    def __len__(self) -> int: ...
    @property
    def column_names(self) -> list[str]: ...
    def select(self, columns: list[int]) -> ArrowTable: ...
    def take(self, places: ArrowTable) -> ArrowTable: ...
    def ranked(self) -> ArrowTable: ...

class Edges:
    def __init__(self, edges: list[float]) -> None: ...
    @staticmethod
    def spaced(count: int, low: float, high: float, log: bool) -> Edges: ...

def pairs(
    running: Call,
    points: Points,
    cutoff: float | None,
    reduce: list[str],
    by_point: tuple[bool, bool],
    ddof: int,
) -> list[Output]: ...
def times(
    running: Call,
    points: Points,
    cutoff: float | None,
    vectors: _Capsule,
    softmax: bool,
    diagonal: bool,
) -> tuple[Output, Output | None]: ...
def backward(
    running: Call,
    points: Points,
    cutoff: float | None,
    forward: Forward,
    by: list[tuple[str, str, int]],
) -> list[Output]: ...
def metric_name(text: str) -> str | None: ...
def quoted_words(text: str) -> list[tuple[str, str]]: ...
def gradient(
    running: Call, points: Points, cutoff: float | None, virial: bool
) -> tuple[Output, Output, int, Output | None, Output | None]: ...
def distances(
    running: Call, points: Points, spread: _Spread, square: bool, rows: tuple[int, int] | None
) -> Output: ...
def nearest(running: Call, points: Points, spread: _Spread, k: int, extras: _Extras) -> _Found: ...
def within(
    running: Call, points: Points, spread: _Spread, radius: float, full: bool, extras: _Extras
) -> _Found: ...
def histogram(
    running: Call,
    points: Points,
    edges: tuple[Edges, ...],
    kinds: Kinds | None,
    options: tuple[str | None, float | None, bool],
) -> tuple[tuple[Output, Output | None, Output | None], list[Output], Output | None, list[int]]: ...
def product(running: Call, job: Job) -> list[Output]: ...
def unique(
    running: Call, rows: _Capsule, by: list[int] | None, sorted: bool, consecutive: bool
) -> list[Output]: ...
def columns(
    running: Call,
    values: _Capsule,
    by: tuple[_Capsule, bool, bool] | None,
    reduce: list[str],
    ddof: int,
    skip_nan: bool,
) -> list[Output]: ...
def unique_in_table(running: Call, by: _By) -> tuple[ArrowTable, list[Output]]: ...
def columns_of_table(
    running: Call,
    values: ArrowTable,
    by: _By | None,
    reduce: list[str],
    ddof: int,
    skip_nan: bool,
) -> tuple[list[tuple[list[int], ArrowTable]], ArrowTable]: ...
def gpus() -> list[tuple[int, str, int, tuple[int, int]]]: ...
def after_fork() -> None: ...
def before_exit() -> None: ...
