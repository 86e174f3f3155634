"""The devices that jobs can run on."""

from . import _native


class DeviceInfo(str):
    """A name for ``device=``, such as "cuda:0". The CPU's has None for each attribute.

    Attributes
    ----------
    model : str
        The GPU's name.
    memory : int
        Its memory in bytes.
    capability : (int, int)
        Its compute capability.
    """

    model: str | None = None
    memory: int | None = None
    capability: tuple[int, int] | None = None


def devices() -> list[DeviceInfo]:
    """Return the CPU, and each GPU that can be used.

    If a GPU is missing here, a call with ``device="cuda"`` raises an error that says why.

    Returns
    -------
    list of DeviceInfo

    Examples
    --------
    >>> tw.devices()[0]
    'cpu'
    """
    found = [DeviceInfo("cpu")]
    for index, model, memory, capability in _native.gpus():
        gpu = DeviceInfo(f"cuda:{index}")
        gpu.model, gpu.memory, gpu.capability = model, memory, capability
        found.append(gpu)
    return found
