"""A stand-in for a GPU: tensors on the CPU that say they are on cuda:0, and that may not mix with the others."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

GPU = torch.device("cuda", 0)
READS = {"cpu", "item", "tolist", "nonzero", "unique", "bincount", "__bool__", "__int__", "__float__", "__index__"}


def remote(value):
    return getattr(value, "on_gpu", False)


def names_gpu(value):
    return isinstance(value, torch.device | str) and str(value).startswith("cuda")


class PretendGpu(TorchFunctionMode):
    """`waits` lists the calls for which a host would have waited."""

    def __init__(self):
        super().__init__()
        self.waits = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, leaves = getattr(function, "__name__", ""), tree_leaves((args, kwargs or {}))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        there = any(map(remote, tensors))
        if function == Tensor.device.__get__ and there:
            return GPU
        if function is torch.device or name in ("_parse_to", "_has_compatible_shallow_copy_type"):
            return function(*args)
        if function == Tensor.data.__set__:  # how a module moves its parameters
            args[0].on_gpu = remote(args[1])
            return function(*args)
        if name == "pin_memory":
            return args[0]
        indexing = name in ("__getitem__", "__setitem__")
        if there:
            assert name not in ("numpy", "__array__"), "a tensor on the GPU was read as an array"
            operands = [t for t in (args[0], *args[2:]) if isinstance(t, Tensor)] if indexing else tensors
            assert name in ("to", "copy_") or all(remote(t) or not t.dim() for t in operands), f"{name} mixes devices"
            if name in READS or (indexing and any(getattr(i, "dtype", 0) == torch.bool for i in tree_leaves(args[1]))):
                self.waits.append(name)
        to_gpu = any(map(names_gpu, leaves))
        to_cpu = name == "cpu" or (not to_gpu and any(isinstance(leaf, torch.device) for leaf in leaves))
        args, kwargs = tree_map(lambda value: "cpu" if names_gpu(value) else value, (args, kwargs or {}))
        result = function(*args, **kwargs)
        if (
            name in ("to", "cpu", "as_tensor")
            and result is args[0]
            and remote(result) != (not to_cpu and (there or to_gpu))
        ):
            result = result.clone()
        for leaf in tree_leaves(result):
            if isinstance(leaf, Tensor) and (there or to_gpu) and not to_cpu and name != "copy_":
                leaf.on_gpu = True
        return result
