"""Has tinygrad render two small models as it would for an Apple GPU. Nothing runs."""

import runpy
from pathlib import Path

from tinygrad import Context, Tensor, dtypes
from tinygrad.codegen import to_program
from tinygrad.helpers import Target
from tinygrad.uop.ops import Ops

ADAPTER = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "tinygrad_device.py"))


def transformer(weights):
    tokens, width, heads, vocabulary = 32, 64, 4, 256
    x = weights(vocabulary, width)[Tensor.empty(tokens, dtype=dtypes.int32)] + weights(tokens, width)

    def norm(x):
        return x.layernorm() * weights(width) + weights(width)

    def linear(x, outputs):
        return x.linear(weights(x.shape[-1], outputs), weights(outputs))

    q, k, v = linear(norm(x), 3 * width).reshape(tokens, 3, heads, -1).permute(1, 2, 0, 3)
    x = x + linear(q.scaled_dot_product_attention(k, v, is_causal=True).transpose(0, 1).flatten(1), width)
    x = x + linear(linear(norm(x), 4 * width).gelu(), width)
    return linear(norm(x), vocabulary).argmax(-1)


def convolutional(weights):
    def block(x, outputs, size, **options):
        x = x.conv2d(weights(outputs, x.shape[1] // options.get("groups", 1), size, size), padding=size // 2, **options)
        return x.batchnorm(weights(outputs), weights(outputs), weights(outputs), weights(outputs).rsqrt()).relu()

    x = block(weights(2, 3, 32, 32), 16, 3).max_pool2d()
    x = x + block(block(x, 16, 3, groups=16), 16, 1)
    x = block(x, 32, 3, stride=2).mean((2, 3))
    return x.linear(weights(32, 10), weights(10)).softmax()


def kernels_of(result):
    """Yields the name and the MSL of each kernel that computing the tensor would run."""
    renderer = ADAPTER["AnyMetalRenderer"](Target("METAL", arch=ADAPTER["FAMILY"]))
    for call in result.schedule_linear().src:
        if call.src[0].op is Ops.SINK:
            binary = to_program(call.src[0], renderer).to_elf()
            yield binary.name, binary.lib.decode()


def model_kernels():
    for model in (transformer, convolutional):
        for name in ("float32", "float16"):
            with Context(DEV="NULL"):
                result = model(lambda *shape, name=name: Tensor.empty(*shape, dtype=name))
                kernels = list(kernels_of(result))
            for index, (kernel, source) in enumerate(kernels):
                yield f"{model.__name__}_{name}_{index:02}_{kernel}", source
