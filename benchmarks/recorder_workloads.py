"""The work that recorder.py profiles. Each function prepares one kind, and returns its step."""

import time

import torch
from torch import nn
from torch.profiler import profile, record_function, schedule


def training(model, batch, autocast=False):
    optimizer = torch.optim.SGD(model.cuda().parameters(), lr=1e-4, momentum=0.9)
    batch = batch.pin_memory()

    def step():
        with record_function("forward"), torch.autocast("cuda", enabled=autocast):
            loss = model(batch.cuda(non_blocking=True)).float().square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


def cnn():
    layers = []
    for inputs, outputs in ((3, 64), (64, 128), (128, 256), (256, 256)):
        layers += [
            nn.Conv2d(inputs, outputs, 3, padding=1),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.MaxPool2d(2),
        ]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, 10))
    return training(model, torch.randn(16, 3, 64, 64))


def transformer():
    layer = nn.TransformerEncoderLayer(512, 8, batch_first=True)
    return training(nn.TransformerEncoder(layer, 2), torch.randn(8, 256, 512), autocast=True)


def graph():
    x, captured = torch.randn(1024, 1024, device="cuda"), torch.cuda.CUDAGraph()
    x @ x
    with torch.cuda.graph(captured):
        (x @ x).relu().sum()

    def step():
        with record_function("replay"):
            captured.replay()
        torch.cuda.synchronize()

    return step


def compiled():
    x = torch.randn(2048, 2048, device="cuda", requires_grad=True)
    function = torch.compile(lambda x: (x.sin() * x).softmax(1).square().sum())
    return lambda: function(x).backward()


def side_streams():
    x, streams = torch.randn(4096, 4096, device="cuda"), [torch.cuda.Stream() for _ in range(2)]

    def step():
        for stream in streams:
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                (x + x).clone().sum()
            torch.cuda.current_stream().wait_stream(stream)

    return step


WORKLOADS = {each.__name__: each for each in (cnn, transformer, graph, compiled, side_streams)}
WORKLOADS["schedule"] = cnn


def profile_steps(step, count, scheduled):
    """Return the profiler, and the seconds of each recorded step."""
    plan, seconds = schedule(wait=1, warmup=2, active=count, repeat=1) if scheduled else None, []
    torch.cuda.synchronize()
    with profile(schedule=plan, record_shapes=scheduled) as profiler:
        for _ in range(count + 3 * scheduled):
            started = time.perf_counter()
            step()
            torch.cuda.synchronize()
            seconds.append(time.perf_counter() - started)
            profiler.step()
    return profiler, seconds[-count:]
