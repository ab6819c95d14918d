"""GPU code on a machine without one. It says nothing of kernels, loss scaling, NCCL or speed."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

# CUDA lets these take tensors from two devices.
MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "is_set_to"}
MAY_INDEX_FROM_CPU = {"__getitem__", "__setitem__"}


def device_of(tensor):
    return getattr(tensor.untyped_storage(), "pretended", "cpu")


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


class PretendCuda(TorchFunctionMode):
    """Keeps every tensor on the CPU, marks the storages that were sent to a GPU, and raises where CUDA would."""

    def __init__(self):
        super().__init__()
        self.used = set()  # the GPUs that have computed something

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = func.__name__
        if name == "_parse_to" or any(tensor.is_meta for tensor in tensors_in(args)):
            return func(*args, **kwargs)
        if name == "__get__" and func.__self__.__name__ in ("device", "is_cuda"):
            device = torch.device(device_of(args[0]))
            return device if func.__self__.__name__ == "device" else device.type == "cuda"
        if name in ("to", "cpu"):
            return self._move(*args, **kwargs) if name == "to" else self._move(args[0], "cpu")

        device = self._common_device(name, args, kwargs)
        if name in ("numpy", "__array__") and device != "cpu":
            raise TypeError(f"can't convert {device} device type tensor to numpy")
        if kwargs.get("device") is not None and str(kwargs["device"]) != "meta":
            device = str(torch.device(kwargs["device"]))
            kwargs["device"] = "cpu"
        if kwargs.get("generator") is not None and device != "cpu":
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        result = func(*args, **kwargs)
        if device != "cpu":
            self.used.add(device)
            for tensor in tensors_in(result):
                if not any(tensor is given for given in tensors_in(args)):
                    tensor.untyped_storage().pretended = device
        return result

    def _common_device(self, name, args, kwargs):
        tensors = tensors_in((args, kwargs))
        if name in MAY_MIX:
            return device_of(tensors[0])
        if name in MAY_INDEX_FROM_CPU:
            indices = [index for index in tensors_in(args[1]) if device_of(index) != "cpu"]
            tensors = [args[0], *indices, *tensors_in(args[2:])]
        devices = {device_of(tensor) for tensor in tensors if tensor.dim() or device_of(tensor) != "cpu"}
        if len(devices) > 1:
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but {name} got {sorted(devices)}"
            )
        return devices.pop() if devices else "cpu"

    def _move(self, tensor, *args, copy=False, **kwargs):
        if args and isinstance(args[0], torch.Tensor):
            device, dtype = device_of(args[0]), args[0].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        device = device_of(tensor) if device is None else str(device)
        moved = tensor.to(dtype=dtype or tensor.dtype, copy=copy or device != device_of(tensor))
        moved.untyped_storage().pretended = device
        return moved
