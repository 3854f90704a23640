"""Each fault is reported at its line with its reason, and its repaired twin passes. The kernels are model-written."""

import pytest

import anymetal as am

HEAD = "#include <metal_stdlib>\nusing namespace metal;\n"

# `@` marks where the faulty text, or the repaired one, goes.
BODY = """\
struct Pair { float a, b; };
float first(const device float* values) { return values[0]; }
kernel void k(device float* out, constant float* table, threadgroup float* tile, uint i [[thread_position_in_grid]]) {
  float4 v = float4(out[i]);
  @
  out[i] = v.x;
}
"""
PARAMETERS = "kernel void k(device float* out [[buffer(0)]],\n  @) {\n  out[0] = 1;\n}\n"
PROGRAM = "struct Pair { float a, b; };\n@\nkernel void k(device float* out) { out[0] = 1; }\n"

SPACES = "pointers do not convert between address spaces"
VECTORS = "vectors do not convert implicitly"
POINTER = "a pointer needs an address space"
REFERENCE = "a reference needs an address space"
NOT_CONSTANT = "must be in the 'constant' address space"

# (faulty, repaired, part of the reason)
IN_BODY = [
    ("thread float* p = out;", "device float* p = out;", SPACES),
    ("device float* p = tile;", "threadgroup float* p = tile;", SPACES),
    ("const device float* p = table;", "constant float* p = table;", SPACES),
    ("constant float* p = out;", "const device float* p = out;", SPACES),
    ("v = *(device float4*)tile;", "v = *(threadgroup float4*)tile;", SPACES),
    ("v = *reinterpret_cast<thread float4*>(out);", "v = *reinterpret_cast<device float4*>(out);", SPACES),
    ("auto* p = out; tile = p;", "auto* p = out; out = p;", SPACES),
    ("thread float& r = out[0];", "device float& r = out[0];", "address space"),
    ("v.x = first(tile);", "v.x = first(out);", "wrong address space"),
    ("float own[1] = {1}; v.x = first(own);", "float own[1] = {1}; v.x = first(out) + own[0];", "wrong address space"),
    ("table[0] = 1;", "tile[0] = 1;", "'constant' address space, cannot be written"),
    ("float* p = &out[i];", "device float* p = &out[i];", POINTER),
    ("v.y = *(float*)&i;", "v.y = *(thread float*)&i;", POINTER),
    ("float4& r = v;", "thread float4& r = v;", REFERENCE),
    ("device float x = 0;", "float x = 0;", "cannot be in the 'device' address space"),
    ("static int calls = 0;", "int calls = 0;", "cannot be 'static'"),
    ("double d = 1;", "float d = 1;", "no 'double'"),
    ("long long n = 1;", "long n = 1;", "no 'long long'"),
    ("half4 h = v;", "half4 h = half4(v);", VECTORS),
    ("float3 u = v;", "float3 u = v.xyz;", VECTORS),
    ("v = v + int4(1);", "v = v + float4(int4(1));", VECTORS),
    ("v = i ? v : half4(0);", "v = i ? v : float4(0);", VECTORS),
    ("float x = v;", "float x = v.x;", VECTORS),
    ("v = float4(1, 2, 3);", "v = float4(1, 2, 3, 4);", "too few components"),
    ("v = float4(v.xy, 1);", "v = float4(v.xy, 1, 2);", "too few components"),
    ("v = float4(v.xyz, v.xy);", "v = float4(v.xyz, v.x);", "too many components"),
    ("v.x = v.xy.z;", "v.x = v.xy.y;", "a component that this vector lacks"),
    ("v.xx = float2(1, 2);", "v.xy = float2(1, 2);", "repeats a component"),
    ("bfloat b = v.x;", "bfloat b = bfloat(v.x);", "does not convert to bfloat"),
    ("i = min(i, 1);", "i = min(i, 1u);", "ambiguous"),
    ("v.x = as_type<half>(i);", "v.x = as_type<float>(i);", "two types of one size"),
    ("v.x = std::abs(v.y);", "v.x = metal::abs(v.y);", "no C++ standard library"),
    ("v.x = missing;", "v.x = 0;", "undeclared identifier 'missing'"),
    ("v.x = [](float x) { return -x; }(v.y);", "v.x = -v.y;", "lambdas need Metal 3.2"),
    ("if (i) goto end; v.x = 1; end:;", "if (!i) v.x = 1;", "no 'goto'"),
    ("if (i) throw 1;", "if (i) return;", "no exceptions"),
    ("try { v.x = 1; } catch (...) {}", "v.x = 1;", "no exceptions"),
    ("v.x = (new Pair)->a;", "v.x = Pair().a;", "no 'new'"),
    ("typeid(v);", "sizeof(v);", "no run-time type information"),
]
IN_PARAMETERS = [
    ("device float* x [[buffer(0)]]", "device float* x [[buffer(1)]]", "'out' and 'x' have the same buffer index"),
    ("device float* x [[buffer(31)]]", "device float* x [[buffer(30)]]", "not between 0 and 30"),
    ("threadgroup float* x [[buffer(1)]]", "threadgroup float* x [[threadgroup(0)]]", "device or constant memory"),
    ("float* x [[buffer(1)]]", "device float* x [[buffer(1)]]", POINTER),
    ("float scale", "constant float& scale", "must be a pointer or reference"),
    ("int i [[thread_position_in_grid]]", "uint i [[thread_position_in_grid]]", "must be a ushort or a uint"),
    ("uint4 i [[threads_per_grid]]", "ushort3 i [[threads_per_grid]]", "a vector of 2 or 3"),
    ("uint2 [[thread_index_in_simdgroup]]", "uint [[thread_index_in_simdgroup]]", "must be a ushort or a uint"),
    (
        "uint2 i [[thread_position_in_grid]], uint n [[threads_per_grid]]",
        "uint2 i [[thread_position_in_grid]], uint2 n [[threads_per_grid]]",
        "vectors of one size",
    ),
]
IN_PROGRAM = [
    ("float scale = 2;", "constant float scale = 2;", NOT_CONSTANT),
    ("constexpr int size = 2;", "constexpr constant int size = 2;", NOT_CONSTANT),
    ("device float total;", "constant float total = 0;", NOT_CONSTANT),
    ("struct S { static constexpr int n = 1; };", "struct S { static constexpr constant int n = 1; };", NOT_CONSTANT),
    (
        "void f(const thread int& x); void g(device int* p) { f(*p); }",
        "void f(const device int& x); void g(device int* p) { f(*p); }",
        "wrong address space",
    ),
    ("void clear(float& x) { x = 0; }", "void clear(thread float& x) { x = 0; }", REFERENCE),
    ("struct View { float* data; };", "struct View { device float* data; };", POINTER),
    ("struct Shape { virtual float area(); };", "struct Shape { float area(); };", "no 'virtual'"),
    ("struct Triple : Pair { float c; };", "struct Triple { Pair pair; float c; };", "no derived classes"),
    ("void f() { threadgroup int n; }", "kernel void f() { threadgroup int n; }", "must be declared in a kernel"),
    ("kernel void f() {} kernel void f(device int* p) {}", "kernel void f() {}", "already a kernel named 'f'"),
    ("constant int n [[function_constant(0)]] = 1;", "constant int n [[function_constant(0)]];", "an initialiser"),
    ("kernel int f() { return 0; }", "kernel void f() {}", "must return void"),
    ("constant Pair p [[function_constant(0)]];", "constant float2 p [[function_constant(0)]];", "scalar or a vector"),
    (
        "constant int a [[function_constant(1)]]; constant int b [[function_constant(1)]];",
        "constant int a [[function_constant(1)]]; constant int b [[function_constant(2)]];",
        "'a' and 'b' both have index 1",
    ),
    (
        "struct S { int get() const; }; int f(device S& s) { return s.get(); }",
        "struct S { int get() const device; }; int f(device S& s) { return s.get(); }",
        "a member function serves one address space",
    ),
]
CASES = [
    pytest.param(HEAD + frame, *case, id=case[0])
    for frame, cases in [(BODY, IN_BODY), (PARAMETERS, IN_PARAMETERS), (PROGRAM, IN_PROGRAM)]
    for case in cases
]


@pytest.mark.parametrize(("frame", "faulty", "repaired", "reason"), CASES)
def test_a_fault_is_found_and_its_repair_passes(frame, faulty, repaired, reason):
    line = frame[: frame.index("@")].count("\n") + 1
    findings = am.check_strict(frame.replace("@", faulty), name="k.metal")
    assert {(each.kind, each.file, each.line) for each in findings} == {("error", "k.metal", line)}, findings
    assert reason in findings[0].reason
    assert am.check_strict(frame.replace("@", repaired)) == []
