"""The GPU where there is one, and else a stand-in, whose tensors the recorder can only read with a delay."""

from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace

import torch

LAG = 5  # steps, that the device is behind the loop
HAS_GPU = torch.cuda.device_count() > 0


class Gpu:
    def __init__(self):
        self.steps = []

    def moved(self, tensor):
        return tensor.pin_memory().cuda(non_blocking=True)

    def step(self):
        torch.cuda._sleep(10**7)  # some milliseconds, so that the loop runs ahead
        self.steps.append(torch.cuda.Event())
        self.steps[-1].record()
        if len(self.steps) > LAG:
            self.steps.pop(0).synchronize()

    def wait(self):
        torch.cuda.synchronize()

    def captured(self, step, model):
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                step()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            step()
        return graph


class StandIn:
    def __init__(self):
        self.storages, self.now, to, device = {}, 0, torch.Tensor.to, self

        class Event:
            def record(self, _):
                self.due = device.now + LAG

            def query(self):
                return device.now >= self.due

        torch.cpu.Event = Event
        torch.Tensor.is_cpu = property(lambda own: own.untyped_storage().data_ptr() not in self.storages)
        torch.Tensor.to = lambda own, *given, **options: to(own, *given, **options).clone()
        import_module("_samplercheck.recorder.devices").WITH_EVENTS = ("cpu",)

    def moved(self, tensor):
        copy = tensor.clone()
        self.storages[copy.untyped_storage().data_ptr()] = copy.untyped_storage()
        return copy

    def step(self):
        self.now += 1

    def wait(self):
        self.now += LAG

    def captured(self, step, model):
        class Graph:
            capture_begin = capture_end = lambda _: None

            def replay(self):
                for weight in model.parameters():
                    weight.data += 0.01

        import_module("_samplercheck.recorder.captures").hook_graphs(
            SimpleNamespace(cuda=SimpleNamespace(CUDAGraph=Graph))
        )
        for _ in range(3):
            step()
        graph = Graph()
        graph.capture_begin()
        step()
        graph.capture_end()
        return graph


@contextmanager
def a_device(model):
    """Gives the device, with the model on it."""
    device = Gpu() if HAS_GPU else StandIn()
    for weight in model.parameters():
        weight.data = device.moved(weight.data)
    yield device
    device.wait()
