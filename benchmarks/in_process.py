"""The rows of speed.py that need no server. They use the GPU if there is one."""

from contextlib import nullcontext
from functools import partial
from statistics import median

import torch
from baal import ModelWrapper
from baal.bayesian.caching_utils import MCCachingModule
from baal.modelwrapper import TrainingArgs
from torch.utils.flop_counter import FlopCounterMode
from torchvision.io import decode_jpeg

from contest import (
    DEVICE,
    FAST,
    ON_GPU,
    PAPER,
    compare,
    frames,
    measure,
    plain_densenet,
    rates,
    score_in_process,
    timm_alone,
    video_frames,
)
from endorank.batches import batched
from endorank.frames.cleaning import clean
from endorank.ranker.hardware import scoring_dtype
from endorank.scoring.loaded import LoadedModel
from endorank.training.loop import Training
from endorank.training.pairs import LabelledPair
from endorank.training.recipe import Preset
from timing import seconds

PRECISIONS = {
    "fp32": nullcontext,
    "16 bits": partial(torch.autocast, DEVICE.type, scoring_dtype(DEVICE)),
}
MORE = 32 if ON_GPU else 1  # frames for each timing


def baal(network, stacked, precision, pixels):
    wrapper = ModelWrapper(network, TrainingArgs(use_cuda=ON_GPU, replicate_in_memory=stacked))
    with precision():
        return wrapper.predict_on_batch(PAPER.inputs(pixels), 30).cpu()


def baals_best():
    stacked, looped = ((4, 16), (64, 256)) if ON_GPU else ((1,), (1, 4))
    modes = {
        "stacked": (plain_densenet(), True, stacked),
        "looped": (plain_densenet(), False, looped),
        "cached": (MCCachingModule(plain_densenet()).eval(), False, looped[-1:]),
    }
    tried = {
        f"baal {mode}, batch {batch}": (partial(baal, network, stack), batch)
        for mode, (network, stack, batches) in modes.items()
        for batch in batches
    }
    for name, (work, batch) in tried.items():
        measure(name, partial(work, nullcontext), frames, batch, repeats=1)
    work, batch = tried[max(tried, key=rates.get)]
    for name, precision in PRECISIONS.items():
        measure(f"baal's best, {name}", partial(work, precision), frames, batch, repeats=2)


def measure_alone(name, network, batch, count):
    """From inputs that are already on the device to outputs on the host."""

    def inputs(count):
        return [FAST.inputs(some) for some in batched(frames(count), batch)]

    with torch.inference_mode():
        network(inputs(batch)[0])
        measure(name, lambda batches: [network(images)[0].cpu() for images in batches], inputs, count)


def models():
    baals_best()
    for name, ranker, count in [("paper", PAPER, 2 * MORE), ("fast", FAST, 96 * MORE)]:
        (scorer := LoadedModel(ranker))(frames(1))
        measure(name, scorer, frames, count)
        for precision in PRECISIONS:
            compare(name, f"baal's best, {precision}")

    measure_alone("fast alone", scorer.passes, scorer.frames_per_batch, 96 * MORE)
    for names in timm_alone({torch.float32, scoring_dtype(DEVICE)}).values():
        compare("fast", *names)

    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        FAST.passes(FAST.inputs(frames(1)))
    limit = peak_operations_per_second()
    share = median(rates["fast alone" if ON_GPU else "fast"]) * counter.get_total_flops() / limit
    print(f"=> fast uses {share:.0%} of {limit / 1e9:,.0f} G operations a second")


def peak_operations_per_second():
    """Of a large matrix product in the precision that scoring uses."""
    side = 8192 if ON_GPU else 4096
    square = torch.randn(side, side, device=DEVICE).to(torch.float16 if ON_GPU else torch.int8)
    product = torch.mm if ON_GPU else torch._int_mm
    return 2 * side**3 / min(seconds(lambda: product(square, square.T)[0, 0].item()) for _ in range(4))


def jpeg():
    scorer, screens = LoadedModel(FAST), video_frames(256 if ON_GPU else 64, (1920, 1080))

    def score(images):
        return score_in_process(images, scorer)

    def decode_on_gpu(images):
        for some in batched(images, scorer.frames_per_batch):
            encoded = [torch.frombuffer(bytearray(image), dtype=torch.uint8) for image in some]
            whole = torch.stack(decode_jpeg(encoded, device=DEVICE)).half() / 255
            scorer.passes(torch.nn.functional.interpolate(whole, (scorer.side,) * 2, mode="area"))

    def inputs(count):
        return screens * (count // len(screens))

    measure("1080p JPEG to scores", score, inputs, 1024 if ON_GPU else 64)
    measure(
        "1080p JPEG, decoding and cleaning on one core",
        lambda x: list(map(clean, x)),
        lambda count: screens[:count],
        64,
    )
    if ON_GPU:
        measure("1080p JPEG through nvJPEG, with no masks, crop or flaws", decode_on_gpu, inputs, 1024)


def training():
    pixels = frames(33)
    pairs = [LabelledPair(at, at + 1, at % 2) for at in range(32)]
    for preset, ranker in [(Preset.FAST, FAST), (Preset.PAPER, PAPER)]:
        recipe = preset.recipe.changed(epochs=8 if ON_GPU else 2, min_steps=0)
        measure(
            f"{preset} training pairs",
            lambda _, r=ranker, x=recipe: list(Training(r, pairs, pixels.__getitem__, x, 0)),
            range,
            recipe.epochs * len(pairs),
        )
    compare("fast training pairs", "paper training pairs")
