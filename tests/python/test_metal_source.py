"""The text that Apple's compiler is given, which a bundle for Metal holds. A C++ preprocessor is the reference."""

import json
import re
import struct
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anymetal as am

KERNEL = "kernel void k() {}\n"
HEADERS = 3


def text_for_apple(module):
    bundle = module.to_bundle(targets=["metal"])
    (size,) = struct.unpack_from("<Q", bundle, 36)
    binary = json.loads(bundle[44 : 44 + size])["entries"][0]["binaries"]["source"]
    return bundle[44 + size + binary["offset"] :][: binary["size"]]


def preprocessed(path, *options):
    command = ["c++", "-E", "-P", "-w", "-x", "c++", *options, str(path)]
    return re.findall(rb"\S+", subprocess.run(command, capture_output=True, check=True).stdout)


def pieces(first_header):
    """Lines of a file that may include the headers from `first_header` on."""
    plain = [
        "constant auto place = sizeof(__FILE__ __FILE__) + __LINE__;",
        "",
        '// #include "absent.h"',
        '/* two\n#include "absent.h" */',
        "#define SPLIT 1 + \\\n 2",
        '#if 0\n#include "absent.h"\n#endif',
        '#line 500 "elsewhere.h"',
        "#line 7",
        "#define FLAG",
        "#undef FLAG",
        '#if __has_include("absent.h")\nconstant int wrong = 0;\n#endif',
    ]
    forms = [
        '#include "{}"',
        "  #  include <{}>  // why",
        '/* # */ #include "{}" /* two\nlines */',
        '#include \\\n "{}"',
        '#undef NAME\n#define NAME "{}"\n#include NAME',
        '#ifdef FLAG\n#include "{}"\n#endif',
        '#if __has_include( "{}" )\nconstant int found = GIVEN;\n#endif',
    ]
    includes = [form.format(f"h{i}.h") for form in forms for i in range(first_header, HEADERS)]
    return st.lists(st.sampled_from(plain) | st.sampled_from(includes or plain), max_size=6)


@st.composite
def file_text(draw, first_header, ending):
    once = ["#pragma once"] if first_header > 0 and draw(st.booleans()) else []
    text = "\n".join([*once, *draw(pieces(first_header)), ending])
    return draw(st.sampled_from(["", "\ufeff"])) + text.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


@settings(max_examples=60)
@given(
    main=file_text(0, "constant int last = __LINE__;\n" + KERNEL),
    headers=st.tuples(*(file_text(i + 1, f"constant int h{i} = __LINE__; // no newline") for i in range(HEADERS))),
)
def test_joined_includes_mean_the_same(tmp_path_factory, main, headers):
    folder = tmp_path_factory.mktemp("sources")
    for name, text in [("main.metal", main), *((f"h{i}.h", text) for i, text in enumerate(headers))]:
        (folder / name).write_bytes(text.encode())
    module = am.Module(path=folder / "main.metal", include_dirs=[folder], defines={"GIVEN": "1 + 1"})
    joined = tmp_path_factory.mktemp("alone") / "joined.metal"
    joined.write_bytes(text_for_apple(module))
    assert preprocessed(joined) == preprocessed(folder / "main.metal", f"-I{folder}", "-DGIVEN=1 + 1")


@pytest.mark.parametrize("after", ["/* one\ntwo\nthree */", "#include \\\n\\\n<metal_stdlib>"])
def test_lines_are_counted_rightly_after_a_line_directive(after):
    assert am.Module(f"#line 500\n{after}\n{KERNEL}").kernels[0].line == 503


def test_a_macros_value_stays_inside_its_definition(tmp_path):
    source = f"constant int x = SUM;\n{KERNEL}"
    path = tmp_path / "joined.metal"
    path.write_bytes(text_for_apple(am.Module(source, defines={"FOLDER": "C:\\", "SUM": "1\r\n+ 2"})))
    assert b" ".join(preprocessed(path)).startswith(b"constant int x = 1 + 2;")


def test_the_source_is_left_as_it_was_written():
    source = (
        "#include <metal_stdlib>\n#define N 4 // four\n#if __has_attribute(x)\n#endif\n"
        "kernel void k(device float* x) { metal::simdgroup_float8x8 refused_elsewhere; x[N] = 1.0; }\n"
    )
    text = text_for_apple(am.Module(source, name='a "b".metal')).decode()
    assert text.rstrip() == f'#line 1 "a \\"b\\".metal"\n{source}'.rstrip()


def test_what_no_host_could_launch_is_refused():
    module = am.Module("constant int n [[function_constant(0)]];\nkernel void k(device int* x) { *x = n; }")
    with pytest.raises(am.ArgumentError, match="needs a value for function constant 'n'"):
        module.to_bundle(targets=["metal"])
    with pytest.raises(am.CompileError, match=r"<source>:2.*texture"):
        am.Module("\nkernel void k(metal::texture2d<float> t [[texture(0)]]) {}").to_bundle(targets=["metal"])


def test_other_devices_refuse_a_metallib_by_name(tmp_path):
    path = tmp_path / "kernels.metallib"
    path.write_bytes(b"MTLB" + bytes(60))
    with pytest.raises(am.FormatError, match=r"kernels\.metallib is a Metal library.*cpu needs the source"):
        am.Device("cpu").library(path=path)
    with pytest.raises(am.ArgumentError, match="only Metal can read"):
        am.Module(path=path).kernel("k")
    path.write_bytes(b"")
    with pytest.raises(am.FormatError, match="not a Metal library"):
        am.Module(path=path)


def test_other_devices_refuse_a_capture(tmp_path):
    with pytest.raises(am.DeviceError, match="only Metal and CUDA devices"):
        am.Device("cpu").gpu_capture(tmp_path / "run.gputrace")
