"""Lists what programs can rely on, a line for each thing. As a script, it writes the lists into pinned/."""

import ast
import contextlib
import inspect
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import typer
from typer.testing import CliRunner

import anymetal as am
from anymetal.cli import app

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
CLANG = shutil.which("clang-19")


def _cpp_lines(node, scope):
    kind, name = node.get("kind", ""), node.get("name", "")
    inner = node.get("inner", [])
    if node.get("isImplicit") or name in ("runtime", "msl", "detail", "tensor"):
        return
    if kind in ("NamespaceDecl", "CXXRecordDecl", "EnumDecl"):
        bases = [base["type"]["qualType"] for base in node.get("bases", []) if base["access"] == "public"]
        yield from (f"{scope}{name} : {base}" for base in bases)
        is_public, fields = node.get("tagUsed") != "class", 0
        for child in inner:
            if child["kind"] == "AccessSpecDecl":
                is_public = child["access"] == "public"
            elif is_public and child["kind"] in ("FieldDecl", "EnumConstantDecl"):
                # Initialisers and stored values depend on the order.
                yield f"{scope}{name}::{child['name']} #{fields}: {child['type']['qualType']}"
                fields += 1
            elif is_public:
                yield from _cpp_lines(child, f"{scope}{name}::")
    elif kind.endswith("TemplateDecl") or kind == "FriendDecl":
        declared = next((child for child in inner if "Parm" not in child["kind"]), {})
        yield from _cpp_lines(declared, scope)
    elif "type" in node and name:
        defaults = sum(child.get("kind") == "ParmVarDecl" and "init" in child for child in inner)
        yield f"{scope}{name}: {node['type']['qualType']}" + (f", {defaults} optional" if defaults else "")


def cpp():
    command = [CLANG, "-std=c++20", "-fsyntax-only", "-xc++", "-", f"-I{ROOT / 'include'}"]
    command += ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=anymetal"]
    source = "".join(f"#include <anymetal/{name}.h>\n" for name in ("anymetal", "dlpack", "llm"))
    rest = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    while rest := rest.lstrip():
        node, end = json.JSONDecoder().raw_decode(rest)
        rest = rest[end:]
        if node["kind"] == "NamespaceDecl":
            yield from _cpp_lines(node, "")


def _python_lines(node, name):
    if isinstance(node, ast.FunctionDef):
        for argument in ast.walk(node.args):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        is_property = any(ast.unparse(each).endswith("property") for each in node.decorator_list)
        yield name if is_property else f"{name}({ast.unparse(node.args)})"
        return
    yield from (f"{name} : {ast.unparse(base)}" for base in node.bases)
    for child in node.body:
        member = child.target.id if isinstance(child, ast.AnnAssign) else getattr(child, "name", "_")
        if not member.startswith("_") or member.endswith("__"):
            is_field = isinstance(child, ast.AnnAssign)
            yield from [f"{name}.{member}"] if is_field else _python_lines(child, f"{name}.{member}")


def python():
    stubs = ast.parse(Path(am.__file__).with_name("_core.pyi").read_text()).body
    for module in (am, am.llm, am.planner):
        for name in getattr(module, "__all__", None) or [name for name in vars(module) if not name.startswith("_")]:
            value = getattr(module, name)
            origin = getattr(value, "__module__", None) or ""
            if origin == "anymetal._core":
                nodes = [node for node in stubs if getattr(node, "name", None) == value.__name__]
            elif origin.startswith("anymetal"):
                nodes = ast.parse(inspect.getsource(value)).body
            else:
                continue
            yield f"{module.__name__}.{name}"
            for node in nodes:
                yield from _python_lines(node, f"{module.__name__}.{name}")


def flags():
    for name, command in typer.main.get_command(app).commands.items():
        for position, parameter in enumerate(command.params):
            is_option = parameter.param_type_name == "option"
            for word in [*parameter.opts, *parameter.secondary_opts] if is_option else [f"argument {position}"]:
                takes = " VALUE" if is_option and not parameter.is_flag else ""
                yield f"{name} {word}{takes}{' required' if parameter.required else ''}"


def _keys(value, path):
    if isinstance(value, dict):
        for key, member in value.items():
            yield f"{path}.{key}"
            yield from _keys(member, f"{path}.{key}")
    elif isinstance(value, list):
        for element in value:
            yield from _keys(element, f"{path}[]")


def json_keys():
    from tiny_llama import TinyLlama
    from tiny_tokenizer import write_tokenizer

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for source in (ROOT / "examples/saxpy.metal", ROOT / "examples/reverse.metal", HERE / "sample.metal"):
            shutil.copy(source, ".")
        np.save("x.npy", np.ones(4, np.float32))
        Path("in.csv").write_text("id,lower,upper,size\na,0,2,8\n")
        Path("bad.metal").write_text("kernel void k() { double d; }")
        write_tokenizer(TinyLlama().write_folder(Path("model")))
        for line in [
            "devices",
            "inspect sample.metal",
            "compile saxpy.metal --target cpu",
            "compile bad.metal --strict",
            "compile sample.metal --target metal --constant scale=2 -o sample.amlib",
            "inspect sample.amlib",
            "run saxpy.metal saxpy x.npy out:y.npy:float32:4 2 --threads 4 --bench --device cpu",
            "run reverse.metal reverse out:y.npy:float32:64 --threads 64 --check",
            "plan in.csv -o out.csv",
            "generate model --prompt a --max-tokens 2 --device cpu",
            "bench model --prompt-tokens 2 --new-tokens 2 --device cpu",
        ]:
            words = line.split()
            yield from _keys(json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout), f"{words[0]} ")


SURFACES = {"cpp": cpp, "python": python, "flags": flags, "json_keys": json_keys}


def pinned_file(name):
    return HERE / "pinned" / f"{name}.txt"


if __name__ == "__main__":
    import sys

    sys.path.insert(0, str(HERE.parent / "llm"))
    for name, lines in SURFACES.items():
        pinned_file(name).write_text("".join(f"{line}\n" for line in sorted(set(lines()))))
