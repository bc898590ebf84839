#!/usr/bin/env python3
"""Usage: write_wrappers.py COMPILER INCLUDE_FOLDER OUTPUT

Writes a wrapper for each function that the toolkit's library headers declare. See library_call.h.
They are weak, so that the functions with descriptors replace them.
"""
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator, NamedTuple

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


class Parameter(NamedTuple):
    declaration: str
    name: str

    def argument(self) -> str:
        is_stream = re.fullmatch(r"(const )?cudaStream_t \w+", self.declaration)
        return f"real_stream({self.name})" if is_stream else self.name


class Function(NamedTuple):
    result: str
    name: str
    parameters: list[Parameter]


def includes(folder: Path) -> str:
    present = [header for header in HEADERS if (folder / header).exists()]
    if "cublas.h" not in present:
        present = [header for header in present if not header.startswith("cusolver")]
    # cublas_v2.h only renames functions, and would hide the old ones of cublas.h.
    return "".join(f"#include <{header}>\n" + "#define CUBLAS_V2_H_\n" * (header == "cublas.h")
                   for header in present)


def parameter(declaration: str, index: int) -> Parameter:
    declaration = declaration.strip()
    words = re.sub(r"\b(const|struct|enum)\b|\[.*", "", declaration)
    named = re.search(r"\(\s*\*\s*(\w+)\s*\)", words) or re.search(r"[\w*]\s*\b(\w+)\s*$", words)
    if named and named[1] not in ("int", "long", "char", "short"):
        return Parameter(declaration, named[1])
    return Parameter(f"{declaration} unnamed{index}", f"unnamed{index}")


def functions(code: str) -> Iterator[Function]:
    code = re.sub(r'^#.*|"(\\.|[^"\\\n])*"', "", code, flags=re.MULTILINE)
    code = re.sub(r"__attribute__\s*\(\(([^()]|\([^()]*\))*\)\)|\[\[.*?\]\]", "", code)
    prototype = re.compile(rf"(?:extern )?([\w *]+?) ?\b((?:{'|'.join(LIBRARIES)})\w+) ?\((.*)\)")
    for statement, end in re.findall(r"([^;{}]*)([;{}])", code):
        found = end == ";" and prototype.fullmatch(" ".join(statement.split()))
        if not found or re.search(r"\b(return|typedef|static|inline)\b", found[1]):
            continue
        listed = [] if found[3].strip() in ("", "void") else re.split(r",(?![^(]*\))", found[3])
        yield Function(found[1], found[2], [parameter(p, i) for i, p in enumerate(listed)])


def wrapper(function: Function) -> str:
    result, name, parameters = function
    library = next(prefix for prefix in LIBRARIES if name.startswith(prefix))
    declared = ", ".join(p.declaration for p in parameters)
    arguments = ", ".join(p.argument() for p in parameters)
    real_call = f"reinterpret_cast<{result} (*)({declared})>(entry.function)({arguments})"
    refuse = f"return {REFUSALS[result]}" if result in REFUSALS else "give_up(entry)"
    lines = [f'static Entry entry{{"{name}", "lib{library}.so"}};']
    if result == "void":
        lines += [f"if (!call(entry, [&] {{ {real_call}; }})) {refuse};"]
    else:
        lines += [f"{result} outcome{{}};",
                  f"if (!call(entry, [&] {{ outcome = {real_call}; }})) {refuse};"]
        about_stream = re.search(r"(Set|Get)Stream(_v2)?$", name)
        if about_stream and len(parameters) == 2:
            verb = "remember" if about_stream[1] == "Set" else "recall"
            lines += [f"{verb}_stream((std::uintptr_t){parameters[0].name}, {parameters[1].name});"]
        lines += ["return outcome;"]
    body = "".join(f"  {line}\n" for line in lines)
    return f'extern "C" [[gnu::weak]] {result} {name}({declared}) {{\n{body}}}\n'


def main() -> None:
    compiler, folder, output = sys.argv[1:]
    source = includes(Path(folder))
    code = subprocess.run([compiler, "-E", "-P", "-w", "-isystem", folder, "-x", "c++", "-"],
                          input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
    wrapped = {f.name: f for f in functions(code) if not DESCRIPTIVE.search(f.name)}
    Path(output).write_text('#include "runtime/libraries/library_call.h"\n' + source
                            + "using namespace mekong::libraries;\n"
                            + "".join(map(wrapper, wrapped.values())))


if __name__ == "__main__":
    main()
