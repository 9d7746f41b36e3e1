"""A stand-in for a GPU. Its tensors are really on the CPU, but are refused wherever a GPU's would be."""

import weakref
from types import SimpleNamespace

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CARD = torch.device("cpu", 1)
_MAY_MIX = {"copy_", "__getitem__", "__setitem__", "__set__", "_has_compatible_shallow_copy_type", "backward"}
_MAY_MIX |= {"_pack_padded_sequence", "_pad_packed_sequence", "gru"}  # their lengths stay on the host


def _tensors(*values):
    return [x for x in tree_leaves(values) if isinstance(x, torch.Tensor)]


class PretendedCard(TorchFunctionMode):
    """`used` counts the operations that ran on it."""

    def __init__(self):
        super().__init__()
        self._storages, self.used = weakref.WeakValueDictionary(), 0

    def holds(self, tensor):
        return id(tensor.untyped_storage()) in self._storages

    def put(self, result):
        for tensor in _tensors(result):
            self._storages[id(tensor.untyped_storage())] = tensor.untyped_storage()
        return result

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        inputs = _tensors(args, kwargs)
        held = [self.holds(x) for x in inputs]
        if name == "__get__":
            attribute, result = function.__self__.__name__, function(*args)
            if held[0] and attribute in ("device", "grad"):
                return CARD if attribute == "device" else self.put(result)
            return result
        if name in ("numpy", "__array__") and held[0]:
            raise TypeError("a tensor on the card cannot become an array")
        named = [
            x
            for x in (*args, kwargs.get("device"))
            if isinstance(x, torch.device) or (isinstance(x, str) and x == "cpu")
        ]
        if name in ("to", "cpu") or named:
            on_card = named[0] == CARD if named else name == "to" and held[-1]
            result = function(*args, **kwargs)
            if isinstance(result, torch.Tensor) and inputs and result.untyped_storage() is inputs[0].untyped_storage():
                result = (
                    (inputs[0].to(result.dtype) if held[0] == on_card else result.clone())
                    if name == "to" or held[0] != on_card
                    else result
                )
            return self.put(result) if on_card else result
        strays = [x for x, is_held in zip(inputs, held, strict=True) if x.ndim and not is_held]
        if any(held) and strays and (name not in _MAY_MIX or (name == "__getitem__" and not held[0])):
            raise RuntimeError(f"{name} was given tensors on the card and on the host")
        self.used += any(held)
        result = function(*args, **kwargs)
        if name in ("_pack_padded_sequence", "_pad_packed_sequence"):
            return self.put(result[0]) if held[0] else result[0], result[1]
        return self.put(result) if held and (held[0] if name in _MAY_MIX else any(held)) else result

    def kernels(self, backend):
        """In place of `kernels.backend`: the CPU's kernels, with their results on the device of the values."""

        def on_device(values):
            def wrapped(kernel):
                def call(*arguments):
                    with torch._C.DisableTorchFunction():
                        result = kernel(*arguments)
                        return self.put(result) if self.holds(values) else result

                return call

            module = backend(values)
            return SimpleNamespace(**{name: wrapped(x) for name, x in vars(module).items() if callable(x)})

        return on_device
