"""Valid MSL that C++ for OpenCL would refuse as it stands. The check must find nothing. The code is model-written."""

import pytest

import anymetal as am

FRAME = """\
#include <metal_stdlib>
using namespace metal;
struct Pair {{ float a, b; }};
{}
kernel void k(device float4* out, constant Pair* pairs, threadgroup float4* tile, uint i [[thread_position_in_grid]]) {{
  float4 v = out[i];
  {}
}}
"""

# (what is outside the kernel, what is inside)
VALID = {
    "recursion": ("int f(int n) { return n < 2 ? 1 : n * f(n - 1); }", "v.x = f(i);"),
    "keywords of OpenCL": ("struct event_t { int pipe; };", "int local = 1, global = 2; v.x = local + global;"),
    "literals": ("", "half h = 1.0h; bfloat b = 2.0bf; v = 1.0 + 0x1p3 + 1e-3 * h + b; v.x = pow(v.y, 2.0);"),
    "choice of vectors": ("", "v = i ? v : float4(0); v = i ? out[0] : i > 1 ? tile[0] : v; v = i ? v : 0.0f;"),
    "choice of structs": ("", "Pair p = {1, 2}; p = i ? pairs[0] : p; p = i ? Pair{} : p;"),
    "choice as a target": ("", "float4 u = v; (i ? u : v) = out[0];"),
    "components in a template": (
        "Pair operator+=(Pair a, Pair) { return a; } template <class T> T f(T v) { v.x += 1; v.yz *= 2; return v; }",
        "v = f(v);",
    ),
    "components": ("", "out[i].x += v.y; tile[0].zw = v.xy; v.x++; --v.y; v[i] = out[0][i]; v.xy[0] = 1; v.xyz.x = 2;"),
    "components of unlike types": (
        "",
        "half4 h = half4(v); v.x = i ? h.x : v.y; h.x = v.x; out[0] = float4(h.x, 1, v.zw);",
    ),
    "scalars with vectors": ("", "half4 h = 1; h = h * 2.0f + v.x; int2 n = int2(i) << 1; v = max(v, 0.0f) / n.x;"),
    "packed vectors": (
        "",
        "float3 u = *(device packed_float3*)out; u += ((device packed_float3*)out)[1]; v.x = dot(u, u);",
    ),
    "casts of vectors": ("", "v = (float4)int4(v) + static_cast<float4>(as_type<uchar4>(i)) + float4(v > 0);"),
    "lists": ("constant float2 corners[] = {{0, 1}, {1, 0}};", "float4 z = {0}, u = {}; v = {1, 2, 3, 4};"),
    "structs across spaces": ("", "threadgroup Pair s[2]; s[0] = pairs[0]; Pair p = s[0]; *(device Pair*)out = p;"),
    "threadgroup variables": ("", "threadgroup float a[4][2], b; threadgroup float* p = a[1]; b = *p;"),
    "null and choice of pointers": ("", "device float4* p = i ? out : nullptr; if (p != nullptr && p) p = 0;"),
    "addresses": ("", "ulong address = (ulong)out; v = *reinterpret_cast<device float4*>(address);"),
    "deduced pointers": ("template <class P> float4 get(P p) { return *p; }", "auto p = out; v = get(p) + get(tile);"),
    "deduced references": (
        "",
        "auto& r = out[0]; r = v; const auto& p = pairs[0]; float a[2] = {}; for (auto x : a) v += x;",
    ),
    "overloads by space": (
        "float f(device float4* p) { return p->x; } float f(threadgroup float4* p) { return p->y; }",
        "v.x = f(out) + f(tile);",
    ),
    "members by space": (
        "struct S { float x; float f() const device { return x; } float f() const threadgroup { return x; }"
        " float f() const constant { return x; } float f() const { return x; } };",
        "v.x = ((device S*)out)->f() + ((threadgroup S*)tile)->f() + ((constant S*)pairs)->f() + S{}.f();",
    ),
    "constructors": (
        "struct S { float x; S(float a) : x(a) {} thread S& operator+=(S o) { x += o.x; return *this; } };",
        "S s(1); s += S(2); s = S(3);",
    ),
    "atomics": (
        "",
        "threadgroup atomic_uint n; atomic_store_explicit(&n, 0, memory_order_relaxed);"
        "atomic_fetch_add_explicit((device atomic_float*)out, v.x, memory_order_relaxed);",
    ),
    "functions as template arguments": (
        "template <class T> void twice(thread T& x) { x *= 2; } using Step = void (*)(thread float4&);"
        "template <void (*F)(thread float4&), Step G> void both(thread float4& x) { F(x); G(x); }",
        "both<twice, twice<float4>>(v);",
    ),
    "function constants": (
        "static constant constexpr int n [[function_constant(0)]];constant bool has = is_function_constant_defined(n);",
        "if (has) v.x = n;",
    ),
    "matrices": (
        "",
        "float4x4 m(1); m[1][2] = 3; v = m * v; simdgroup_float8x8 s; simdgroup_load(s, (device float*)out);",
    ),
    "arrays": ("constant array<int, 2> sizes = {1, 2};", "array<float4, 2> a = {v, v}; a[i].x = sizes[i];"),
    "bit-fields and unions": ("struct B { uint a : 3; }; union U { float f; uint u; };", "B b{1}; U u; u.u = b.a;"),
    "temporaries for references": (
        "void f(const thread short& n); void f(const thread short& n) {} void g(thread const float4& x) {}",
        "f(i); f(1); g(v * 2); g(v.wzyx);",
    ),
    "math on bfloats": ("", "bfloat b = 0; b = bfloat(abs(b) + max(b, b) + exp(b));"),
    "no digraph": ("template <class T> ::metal::enable_if_t<::metal::is_integral_v<T>> f(T) {}", "f(i);"),
    "math": ("", "half h = sqrt(half(v.x)); v.x = clamp(v.x, 0.0, 1.0) + max(v.y, 0.0f) + fast::exp(h) + abs(int(i));"),
    "the freedoms of Apple's headers": (
        "#pragma METAL internals : enable\nstruct Derived : Pair {};\n#pragma METAL internals : disable\n",
        "",
    ),
}

# The check cannot follow these, and must not call them errors.
BEYOND_THE_CHECK = {
    "a type behind an alias": ("using Image = texture2d<float>; kernel void f(Image image) { image.get_width(); }", ""),
    "a sampler": ("constexpr sampler nearest(coord::pixel);", ""),
    "a vertex function": ("vertex float4 f(uint id [[vertex_id]]) { return float4(id); }", ""),
    "a private builtin": ("", "v.x = __metal_fabs(v.y, __METAL_FAST_MATH__);"),
    "vectors of int8_t": ("", "char4 c = vec<int8_t, 4>(1);"),
    "a string": ("void f(constant char* text) {}", 'f("text");'),
}


@pytest.mark.parametrize("name", VALID)
def test_valid_code_passes(name):
    assert am.check_strict(FRAME.format(*VALID[name])) == []


@pytest.mark.parametrize("name", BEYOND_THE_CHECK)
def test_valid_code_beyond_the_check_is_unchecked(name):
    findings = am.check_strict(FRAME.format(*BEYOND_THE_CHECK[name]))
    assert {each.kind for each in findings} == {"unchecked"}, findings
