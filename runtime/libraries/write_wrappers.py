#!/usr/bin/env python3
"""Usage: write_wrappers.py CLANG INCLUDE_FOLDER OUTPUT

Writes a wrapper for each function that the toolkit's library headers declare. See library_call.h.
They are weak, so that the functions with descriptors replace them.
"""
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator, NamedTuple

HEADERS = ["cublas.h", "cublasLt.h", "cublasXt.h", "cufft.h", "cufftXt.h", "curand.h", "cusparse.h",
           "cusolverDn.h", "cusolverSp.h", "cusolverSp_LOWLEVEL_PREVIEW.h", "cusolverRf.h",
           "cudnn.h"]
# The first prefix that a function has names its library.
LIBRARIES = ["cublasLt", "cublas", "cufft", "curand", "cusparse", "cusolver", "cudnn"]
REFUSALS = {
    "cublasStatus_t": "CUBLAS_STATUS_NOT_SUPPORTED",
    "cufftResult": "CUFFT_NOT_SUPPORTED",
    "curandStatus_t": "CURAND_STATUS_INITIALIZATION_FAILED",
    "cusparseStatus_t": "CUSPARSE_STATUS_NOT_SUPPORTED",
    "cusolverStatus_t": "CUSOLVER_STATUS_NOT_SUPPORTED",
    "cudnnStatus_t": "CUDNN_STATUS_NOT_SUPPORTED",
}
# These use no device, and go straight to their library.
DESCRIPTIVE = re.compile(r"Get(Cudart)?Version|GetProperty|Get(Status|Error)(Name|String)")
# These work on the host, but are wrapped so that libmekong_libraries can call them too.
ON_THE_HOST = re.compile(
    r"cublasLt(MatmulDesc|MatrixLayout|MatmulPreference|MatrixTransformDesc)"
    r"|curandGet|cusparse(Create|Destroy|Get|Set)Mat[A-Z]"
    r"|cusparse(Create|Destroy)(Const)?(Csr|Csc|Coo|SpMat|SpVec|DnVec|DnMat)$"
    r"|cusparse(Const)?(Csr|Csc|Coo|SpMat|SpVec|DnVec|DnMat)(Get|Set)")

# A call reaches only what its arguments point into if it starts with one of these handles, whose
# own pointers are known, and has nothing else that could hold a pointer.
PLAIN_HANDLES = {"cublasHandle_t", "cusolverDnHandle_t", "cusparseHandle_t"}
PLAIN_DESCRIPTIONS = {"cusparseMatDescr_t", "cusolverDnParams_t", "gesvdjInfo_t", "syevjInfo_t"}
NUMBERS = {"void", "char", "signed char", "int", "unsigned int", "long long", "int64_t", "size_t",
           "float", "double", "__half", "__nv_bfloat16", "cuComplex", "cuFloatComplex",
           "cuDoubleComplex"}


class Parameter(NamedTuple):
    type: str
    is_pointer: bool
    name: str

    def argument(self) -> str:
        return f"real_stream({self.name})" if self.bare_type() == "cudaStream_t" else self.name

    def bare_type(self) -> str:
        return " ".join(word for word in self.type.replace("*", " * ").split() if word != "const")

    def is_array(self) -> bool:
        return self.is_pointer and self.bare_type().removesuffix(" *") in NUMBERS


class Function(NamedTuple):
    result: str
    name: str
    parameters: list[Parameter]

    def reach(self) -> str:
        """The arguments of `call` that say so."""
        if ON_THE_HOST.match(self.name):
            return "Reach::no_device, {}"
        # A stride may lead from one allocation into another.
        if (self.parameters and self.parameters[0].type in PLAIN_HANDLES
                and not re.search("Strided|Destroy|SetStream", self.name)
                and all(p.is_array() or not p.is_pointer or p.bare_type() in PLAIN_DESCRIPTIONS
                        for p in self.parameters[1:])):
            arrays = "".join(f", {p.name}" for p in self.parameters if p.is_array())
            return f"Reach::arguments, {{p0{arrays}}}"
        return "Reach::any_memory, {}"

    def note(self) -> str:
        """A statement that keeps track of what it does to its handle."""
        if len(self.parameters) == 2 and (verb := re.search("(Set|Get)Stream", self.name)):
            return f"{'remember' if verb[1] == 'Set' else 'recall'}_stream((void*)p0, p1);"
        if re.match(r"cublasSet\w*(Pointer|Workspace_v2)$", self.name):
            return "remember_pointer(p0, entry.name, p1);"
        destroys = "Destroy" in self.name and len(self.parameters) == 1
        return "forget((void*)p0);" if destroys and self.parameters[0].is_pointer else ""


def includes(folder: Path) -> str:
    present = [header for header in HEADERS if (folder / header).exists()]
    if "cublas.h" not in present:
        present = [header for header in present if not header.startswith("cusolver")]
    # cublas_v2.h only renames functions, and would hide the old ones of cublas.h.
    return "".join(f"#include <{header}>\n" + "#define CUBLAS_V2_H_\n" * (header == "cublas.h")
                   for header in present)


def declarations(clang: str, folder: str, source: str) -> Iterator[Any]:
    """Clang prints one JSON object for each declaration that has "cu" in its name."""
    dump = subprocess.run([clang, "-fsyntax-only", "-w", "-isystem", folder, "-x", "c++", "-",
                           "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=cu"],
                          input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
    position = dump.find("{")
    while position >= 0:
        declaration, end = json.JSONDecoder().raw_decode(dump, position)
        yield declaration
        position = dump.find("{", end)


def functions(declared: Iterator[Any]) -> Iterator[Function]:
    """Those that a library exports: they have C linkage and no body."""
    for node in declared:
        name, inner = node.get("name", ""), node.get("inner", [])
        if (node["kind"] != "FunctionDecl" or not name.startswith(tuple(LIBRARIES))
                or node.get("mangledName") != name
                or any(child["kind"] == "CompoundStmt" for child in inner)):
            continue
        types = [child["type"] for child in inner if child["kind"] == "ParmVarDecl"]
        yield Function(node["type"]["qualType"].partition("(")[0].strip(), name,
                       [Parameter(t["qualType"], "*" in t.get("desugaredQualType", t["qualType"]),
                                  f"p{index}") for index, t in enumerate(types)])


def wrapper(function: Function) -> str:
    result, name, parameters = function
    library = next(prefix for prefix in LIBRARIES if name.startswith(prefix))
    declared = ", ".join(f"__typeof__({p.type}) {p.name}" for p in parameters)
    arguments = ", ".join(p.argument() for p in parameters)
    real_call = f"reinterpret_cast<{result} (*)({declared})>(entry.function)({arguments})"
    refuse = f"return {REFUSALS[result]}" if result in REFUSALS else "give_up(entry)"
    lines = [f'static Entry entry{{"{name}", "lib{library}.so"}};']
    if result == "void":
        lines += [f"if (!call(entry, {function.reach()}, [&] {{ {real_call}; }})) {refuse};"]
    else:
        lines += [f"{result} outcome{{}};",
                  f"if (!call(entry, {function.reach()}, [&] {{ outcome = {real_call}; }}))",
                  f"  {refuse};", function.note(), "return outcome;"]
    body = "".join(f"  {line}\n" for line in lines if line)
    return f'extern "C" [[gnu::weak]] {result} {name}({declared}) {{\n{body}}}\n'


def main() -> None:
    clang, folder, output = sys.argv[1:]
    source = includes(Path(folder))
    wrapped = {function.name: function
               for function in functions(declarations(clang, folder, source))
               if not DESCRIPTIVE.search(function.name)}
    Path(output).write_text('#include "runtime/libraries/library_call.h"\n' + source
                            + "using namespace mekong::libraries;\n"
                            + "".join(map(wrapper, wrapped.values())))


if __name__ == "__main__":
    main()
