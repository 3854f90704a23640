"""A sample of MLX's kernel templates. Its package has only their headers, so the instantiations are ours."""

from packages import mlx_headers

FLOATS = ["float", "half", "bfloat16_t"]
TYPES = [*FLOATS, "int32_t", "uint8_t", "int64_t", "bool", "complex64_t"]
GEMM = "steel/gemm/gemm.h"
UNARY = "Abs ArcCos ArcSinh Ceil Cos Erf ErfInv Exp Expm1 Log Log1p Negative Round Rsqrt Sigmoid Sign Sqrt Tanh"
REDUCTIONS = [
    *["all_reduce<@,@,#>", "init_reduce<@,#>", "row_reduce_simple<@,@,#>", "row_reduce_looped<@,@,#,int,2>"],
    *["col_reduce_small<@,@,#,int,1>", "col_reduce_looped<@,@,#,int,1,32,32>"],
]


def each(types, *patterns):
    return [pattern.replace("@", name) for pattern in patterns for name in types]


# The headers after utils.h, and what is instantiated from them.
UNITS = {
    "arange.h": each([*FLOATS, "int64_t"], "arange<@>"),
    "binary_ops.h binary.h": [
        *each(TYPES, "binary_vv<@,@,Add>", "binary_g<@,@,Multiply,2,int>", "binary_sv<@,bool,Less>"),
        *each(TYPES, "binary_vv<@,@,Maximum>", "binary_vv<@,@,Power>", "binary_vv<@,@,Remainder>"),
        *each(FLOATS, "binary_vv<@,@,LogAddExp>", "binary_vv<@,@,ArcTan2>"),
    ],
    "binary_ops.h binary_two.h": each(TYPES, "binary_vv<@,@,DivMod>"),
    "unary_ops.h unary.h": [
        *each(FLOATS, *(f"unary_v<@,@,{op}>" for op in UNARY.split())),
        *each(["complex64_t"], *(f"unary_v<@,@,{op}>" for op in ["Abs", "Cos", "Exp", "Log", "Sqrt", "Tanh"])),
        *each(["int32_t", "uint8_t", "int64_t"], "unary_g<@,@,Abs>", "unary_v<@,@,Sign>"),
    ],
    "ternary_ops.h ternary.h": each(TYPES, "ternary_v<@,Select,false,false>"),
    "copy.h": each(TYPES, "copy_v<@,float>", "copy_v<bfloat16_t,@>", "copy_g<@,@,2,int>"),
    "cross_entropy.h": each(FLOATS, "cross_entropy<@>", "cross_entropy_vjp<@>"),
    "fft.h": ["fft<256,float2,float2>", "rader_fft<256,float2,float2>"],
    "hadamard.h": each(FLOATS, "hadamard_n<@,1024,16,4>"),
    "logsumexp.h": each(FLOATS, "logsumexp<@>", "logsumexp_looped<@>"),
    "softmax.h": each(FLOATS, "softmax_single_row<@>", "softmax_looped<@>"),
    f"{GEMM} quantized_utils.h quantized.h": each(
        FLOATS,
        "affine_qmv_quad<@,64,4,64,true>",
        "affine_qmv_fast<@,64,4,false,true>",
        "affine_qmv<@,64,3,false,false>",
    ),
    f"{GEMM} quantized_utils.h fp_quantized.h": each(
        FLOATS, "fp_qmv_quad<@,32,4,64,true>", "fp_qmv_fast<@,32,4,false,true>"
    ),
    "atomic.h reduction/ops.h reduce.h": each(
        [*FLOATS, "int32_t", "int64_t"],
        *(kernel.replace("#", op) for kernel in REDUCTIONS for op in ["Sum<@>", "Max<@>"]),
    ),
    "scan.h": each(
        [*FLOATS, "int32_t", "complex64_t"],
        "contiguous_scan<@,@,CumSum<@>,4,true,false>",
        "strided_scan<@,@,CumMax<@>,4,true,true>",
    ),
    "sdpa_vector.h": each(FLOATS, "sdpa_vector<@,64>", "sdpa_vector_2pass_1<@,64>", "sdpa_vector_2pass_2<@,64>"),
    "sort.h searchsorted.h": each(FLOATS, "searchsorted<@,true>"),
    "sort.h": each([*FLOATS, "int32_t"], "block_sort<@,uint32_t,true,128,4>", "mb_block_sort<@,uint32_t,true,512,4>"),
    "indexing/gather_axis.h": each(TYPES, "gather_axis<@,int,int,true,false>"),
    "reduce_utils.h indexing/scatter_axis.h": each([*FLOATS, "int32_t"], "scatter_axis<@,int,int,Sum<@>,true,false>"),
    "steel/attn/kernels/steel_attention.h": each(FLOATS, "attention<@,32,32,64,64,4,1,@>"),
    f"{GEMM} steel/gemm/kernels/steel_gemm_fused.h": each([*FLOATS, "complex64_t"], "gemm<@,32,32,16,2,2,false,true>"),
    f"{GEMM} steel/gemm/kernels/steel_gemm_gather.h": each(FLOATS, "gather_mm<@,32,32,16,2,2,false,true>"),
    f"{GEMM} steel/gemm/kernels/steel_gemm_splitk.h": each(
        FLOATS, "gemm_splitk<@,float,32,32,16,2,2,false,true,true,false>", "gemm_splitk_accum<float,@>"
    ),
    "steel/gemm/mma.h steel/conv/conv.h steel/conv/params.h steel/conv/kernels/steel_conv.h": each(
        FLOATS, "implicit_gemm_conv_2d<@,32,32,16,2,2>", "implicit_gemm_conv_2d<@,32,32,16,2,2,3>"
    ),
    "gemv.h": each(FLOATS, "gemv_wide<@,2,16>"),
    "gated_delta_update.h": each(FLOATS, "gated_delta_seq<@,128,128,16,32,0>"),
}


def mlx_modules():
    """What `Module` takes for each unit."""
    for headers, kernels in UNITS.items():
        names = ["utils.h", *headers.split()]
        lines = [f'#include "mlx/backend/metal/kernels/{name}"' for name in names]
        lines += [f'template [[host_name("{k}")]] [[kernel]] decltype({k}) {k};' for k in dict.fromkeys(kernels)]
        yield {"source": "\n".join(lines), "name": names[-1], "include_dirs": [mlx_headers()]}
