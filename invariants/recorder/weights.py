"""Find which model a module is, and fingerprint its weights."""

import sys
import weakref
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..runtime import torch_private
from ..trace.plain import as_array, as_tensor, attributes, is_a
from . import contents, devices
from .datasets import number_of
from .guards import guarded, uncompiled
from .passes import sign
from .process import Entry, current

MOST_LEAVES = 64  # whose weights are compared between ranks
WeightSlot = tuple[Any, str]  # a module, and the name of one of its parameters


def _places(module: Any) -> Iterator[WeightSlot]:
    """List where a module's weights are held.

    It walks the dictionaries, since a model may override `parameters`.
    """
    own = attributes(module)
    yield from ((module, name) for name, value in own.get("_parameters", {}).items() if value is not None)
    children = own.get("_modules", {})
    for child in children.values() if hasattr(children, "values") else ():
        yield from _places(child) if child is not None else ()


def _parameter(module: Any, name: str) -> Any:
    own = object.__getattribute__(module, "__dict__")["_parameters"]
    return own[name] if name in own else None  # noqa: SIM401, since a ScriptModule's has no `get`


class Model:
    """A model is a module with weights. Its wrappers, such as DDP and `torch.compile`, are the same one."""

    def __init__(self, places: list[WeightSlot]) -> None:
        self.number = number_of(places[0][0])
        trained = [place for place in places if _parameter(*place).requires_grad]
        # An embedding may keep most of its rows for long, and the last weight seldom stays as it is.
        owner = (trained or places)[-1][0]
        # A bias may have one number, or no gradient, as before a BatchNorm.
        own = [name for module, name in reversed(trained or places) if module is owner]
        self.name = max(own, key=lambda name: _parameter(owner, name).ndim)
        self.owner, self.is_frozen = weakref.ref(owner), not trained
        self.signed = number_of(owner)  # modules that share a trunk are one model, with other last weights
        self.trained = {number_of(module) for module, _ in trained}
        self.n_calls = 0  # with gradients
        self.shape: Any = None  # of the weight, between steps

    @property
    def weight(self) -> Any:
        """Give the weight that is signed.

        FSDP and `load_state_dict` may put another tensor in its place, so it is looked up each time.
        """
        owner = self.owner()
        return None if owner is None else _parameter(owner, self.name)

    def sign(self, entry: Entry, is_update: bool = False) -> None:
        """Put a signature of the weights into an entry.

        After an evaluation FSDP leaves a weight gathered, which cannot be compared with its shard.
        """
        if self.is_frozen or (weight := as_tensor(self.weight)) is None:
            return
        if not current().is_alone:
            self.shape = weight.shape if is_update or self.shape is None else self.shape
            if weight.shape != self.shape:
                return
        sign(entry, 5, weight)


_models: dict[int, tuple[Any, Model | None]] = {}


def model_of(module: Any) -> Model | None:
    """Give None for a module that has no weights, such as a loss or a transform."""
    key = id(module)
    known = _models[key][1] if key in _models else None
    if key not in _models or (known and known.trained and known.owner() is None):
        places = list(_places(module))
        if known:  # its head was replaced, which makes it another model if nothing that learnt is left
            places = [place for place in places if _parameter(*place).requires_grad]
            is_new, known.trained = known.trained.isdisjoint(number_of(owner) for owner, _ in places), set()
            if not (is_new and places):
                return known
        _models[key] = (
            weakref.ref(module, lambda _: _models.pop(key, None)),
            Model(places) if places else None,
        )
    return _models[key][1]


class Weighing:
    """This notes the weights that the leaves of one call see: gathered by FSDP, or a DTensor's own shard."""

    def __init__(self, module: Any, model: Model) -> None:
        self.module, self.facts = module, {"model": model.number, "call": model.n_calls}
        self.weights: list[list[int]] = []  # for each leaf: a signature, and the first two sizes
        self.inputs: list[list[int]] = []  # the same of its input, in the model's first call
        self.n_waiting = 1

    @guarded
    def watch(self, module: Any) -> Any:
        """Give a handle to remove after the module's call. The hook comes after any that gathers weights."""
        if len(self.weights) >= MOST_LEAVES or attributes(module).get("_modules") != {}:
            return None
        return sys.modules["torch"].nn.Module.register_forward_pre_hook(module, self._see)

    @uncompiled
    def _see(self, module: Any, arguments: Any) -> None:
        self._weigh(module, arguments)

    @guarded
    def _weigh(self, module: Any, arguments: Any) -> None:
        own, tensor = attributes(module), sys.modules["torch"].Tensor
        weights = [*own["_parameters"].values(), *own.values()]  # FSDP's wrapper class sets plain attributes
        weight = next((weight for weight in weights if is_a(weight, tensor) and weight.requires_grad), None)
        self._add(self.weights, weight)
        if arguments and self.facts["call"] == 1 and len(self.inputs) < MOST_LEAVES:
            self._add(self.inputs, arguments[0])

    def _add(self, found: list[list[int]], value: Any) -> None:
        if (tensor := as_tensor(value)) is None:
            return
        sizes = tensor.shape[:-1] if tensor.is_floating_point() else tensor.shape  # without the features
        found.append(mark := [0, *sizes[:2]])
        if (numbers := as_array(tensor)) is not None:
            mark[0] = contents.signature(numbers)
        else:
            take = partial(self._take, mark)
            self.n_waiting += devices.read(tensor, contents.signed_on_device, take, devices.NO_ENTRY)

    def _take(self, mark: list[int], copy: Any) -> None:
        mark[0] = contents.signature_of_copy(copy)
        self._count_down()

    @guarded
    def end(self) -> None:
        if not self.weights:  # it is compiled, so its parameters are read as they stand, if they are whole
            weights, parameter = (
                [_parameter(*place) for place in _places(self.module)],
                sys.modules["torch"].nn.Parameter,
            )
            if all(type(weight) is parameter and not torch_private.is_sharded(weight) for weight in weights):
                for weight in [weight for weight in weights if weight.requires_grad][:MOST_LEAVES]:
                    self._add(self.weights, weight)
        self.module = None
        self.facts["collectives"] = torch_private.count_of_collectives()
        self._count_down()

    def _count_down(self) -> None:
        self.n_waiting -= 1
        if not self.n_waiting:
            leaves = [mark[0] for mark in self.weights]
            current().event("weights", leaves=leaves, inputs=self.inputs, **self.facts)
