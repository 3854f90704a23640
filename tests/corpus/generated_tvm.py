"""Has TVM compile two small models, and some single functions, for Metal with its default GPU schedules.

The first matrix product takes a minute, while TVM parses its tensor intrinsics.
"""

import re

import tvm
from tvm import relax
from tvm.relax.backend import gpu_generic

TARGET = tvm.target.Target({"kind": "metal", "max_threads_per_block": 1024, "thread_warp_size": 32}, host="c")
op, nn = relax.op, relax.op.nn


def transformer(weights):
    tokens, width, heads, vocabulary = 32, 64, 4, 256
    x = op.take(weights(vocabulary, width), weights(tokens, dtype="int32"), axis=0) + weights(tokens, width)

    def norm(x):
        return nn.layer_norm(x, weights(width), weights(width), axes=-1)

    def linear(x, inputs, outputs):
        return op.linear(x, weights(outputs, inputs), weights(outputs))

    def split_heads(x, axes):
        return op.permute_dims(op.reshape(linear(x, width, width), (tokens, heads, width // heads)), axes)

    normed = norm(x)
    q, k, v = (split_heads(normed, axes) for axes in [(1, 0, 2), (1, 2, 0), (1, 0, 2)])
    scores = op.matmul(q, k) * weights() + op.triu(op.full((tokens, tokens), weights()), 1)
    attended = op.reshape(op.permute_dims(op.matmul(nn.softmax(scores), v), (1, 0, 2)), (tokens, width))
    x = x + linear(attended, width, width)
    x = x + linear(nn.gelu(linear(norm(x), width, 4 * width)), 4 * width, width)
    return op.argmax(linear(nn.rms_norm(x, weights(width)), width, vocabulary), axis=-1)


def convolutional(weights):
    def block(x, inputs, outputs, size, **options):
        x = nn.conv2d(x, weights(outputs, inputs, size, size), padding=size // 2, **options)
        return nn.relu(x * weights(outputs, 1, 1) + weights(outputs, 1, 1))

    x = nn.max_pool2d(block(weights(2, 3, 32, 32), 3, 16, 3), 2, 2)
    x = x + block(block(x, 1, 16, 3, groups=16), 16, 16, 1)
    x = op.mean(block(x, 16, 32, 3, strides=2), (2, 3))
    return nn.softmax(op.linear(x, weights(10, 32), weights(10)))


RUNNABLE = {
    "swiglu": ("float32", lambda tensor: nn.silu(tensor(37, 50)) * tensor(37, 50)),
    "rms_norm": ("float32", lambda tensor: nn.rms_norm(tensor(12, 256), tensor(256), epsilon=1e-5)),
    # With 96 columns, the kernel that TVM generates writes 128 results.
    "matrix_vector": ("float32", lambda tensor: op.matmul(tensor(1, 256), tensor(256, 128))),
    "dense": ("float32", lambda tensor: nn.relu(op.matmul(tensor(48, 64), tensor(64, 128)) + tensor(128))),
    "half_dense": ("float16", lambda tensor: nn.relu(op.matmul(tensor(48, 64), tensor(64, 128)) + tensor(128))),
}


def schedule(function, default_dtype):
    """A module of the fused and scheduled loop nests of `function`, which is given a maker of its parameters."""
    parameters = []

    def parameter(*shape, dtype=default_dtype):
        parameters.append(relax.Var(f"p{len(parameters)}", relax.TensorType(shape, dtype)))
        return parameters[-1]

    result, builder = function(parameter), relax.BlockBuilder()
    with builder.function("main", parameters):
        with builder.dataflow():
            output = builder.emit_output(result)
        builder.emit_func_output(output)
    with TARGET:
        module = tvm.transform.Sequential(gpu_generic.legalize_passes(TARGET))(builder.get())
    nests = {
        name.name_hint: nest.with_attr("global_symbol", name.name_hint)
        for name, nest in module.functions_items()
        if isinstance(nest, tvm.tirx.PrimFunc)
    }
    return tvm.IRModule(nests)


def compile_kernels(module):
    """The MSL of each kernel, by its name. Each is a whole source, which TVM joins to the others to show it."""
    [metal] = tvm.tirx.build(module, TARGET).imports
    names = re.findall(r"^// Function: (\w+)", metal.inspect_source(), re.MULTILINE)
    return dict(zip(names, re.split(r"(?m)^(?=// Function: )", metal.inspect_source())[1:], strict=True))


def launch_of(module):
    """Read from the one call of a kernel in the host's code."""
    [nest] = module.functions.values()
    lower = tvm.tirx.get_tir_pipeline("default")[0]
    host_code = lower(tvm.tirx.transform.BindTarget(TARGET)(module)).script()
    [(kernel, arguments, axes)] = re.findall(r'call_ffi_kernel\("(\w+)", (.*), launch_params=\[(.*?)\]', host_code)
    buffers = re.findall(r"(\w+?)(?:_1)?\.data", arguments)
    counts = [int(count) for count in re.findall(r"\b\d+\b", arguments)]
    sizes = dict(zip(re.findall(r'"(.*?)"', axes), counts, strict=True))
    tensors = list(nest.params)
    return {
        "kernel": kernel,
        "groups": [sizes.get(f"blockIdx.{axis}", 1) for axis in "xyz"],
        "group_size": [sizes.get(f"threadIdx.{axis}", 1) for axis in "xyz"],
        "tensors": [([int(size) for size in tensor.shape], str(tensor.dtype)) for tensor in tensors],
        "bindings": [[tensor.name for tensor in tensors].index(name) for name in buffers],
    }


def model_kernels():
    for model in (transformer, convolutional):
        for dtype in ("float32", "float16"):
            for name, source in compile_kernels(schedule(model, dtype)).items():
                yield f"{model.__name__}_{dtype}_{name}", source


def runnable_kernels():
    for name, (dtype, function) in RUNNABLE.items():
        module = schedule(function, dtype)
        [source] = compile_kernels(module).values()
        yield name, source, launch_of(module)
