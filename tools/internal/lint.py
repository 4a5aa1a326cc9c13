"""Checks the C++ files, the Python files and the pages' links.

C++ goes through clang-format and clang-tidy, and the library's files are compiled alone. Python
goes through flake8 and mypy.

clang-tidy spends most of its time in the standard library's headers, so files are checked in
batches, each one translation unit. Programs (tests, examples, benchmarks) get a namespace each
there. Sharing a unit can make files clash, so a batch only ever acquits a source file: one that it
blames is checked again alone, and that verdict counts.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from headers_alone import errors_alone
from links import broken_links

ROOT = Path(__file__).resolve().parents[2]
CODE_SUFFIXES = (".cc", ".h")
BATCH_SIZE = 16
FLAGS = ["-std=c++20", "-w", "-ferror-limit=0", "-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS"]
# Tests use moved-from objects on purpose, to see the error, and need not reserve their vectors.
TEST_CHECKS = "-bugprone-use-after-move,-performance-inefficient-vector-operation"
# The peers need libraries that only bench/peers/build installs, so they are only formatted.
NOT_TIDIED = "bench/peers/"
FINDING_START = re.compile(r"^(?=\S+:\d+:\d+: (?:error|warning): )", re.MULTILINE)


@dataclass(frozen=True, order=True)
class Finding:
    file: str
    text: str


def is_python(path: Path) -> bool:
    if path.suffix or not path.is_file():
        return path.suffix == ".py"
    with path.open("rb") as script:
        return script.readline(100) == b"#!/usr/bin/env python3\n"


def is_checked(path: Path) -> bool:
    return path.suffix in (*CODE_SUFFIXES, ".md") or is_python(path)


def files_under(folder: Path) -> list[str]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "bazel-"))]
        found += [Path(parent, name) for name in names if is_checked(Path(parent, name))]
    return sorted(str(path.relative_to(ROOT)) for path in found)


def lines_starting(file: str, pattern: str) -> list[str]:
    return re.findall(rf"^{pattern}.*", (ROOT / file).read_text("utf-8-sig"), re.MULTILINE)


def is_program(file: str) -> bool:
    return file.endswith("_test.cc") or (
        file.endswith(".cc") and bool(lines_starting(file, r"int main\("))
    )


def is_in_library(file: str) -> bool:
    return bool(re.fullmatch(r"weft\.h|(core|sched|io)/.*\.(h|cc)", file))


def must_be_alone(file: str) -> bool:
    """Whether its macros could reach other files, or its includes cannot be hoisted."""
    if not file.endswith(".cc"):
        return False
    if lines_starting(file, r"#\s*define"):
        return True
    depth = 0
    for line in lines_starting(file, "#") if is_program(file) else []:
        depth += line.startswith("#if") - line.startswith("#endif")
        if depth and line.startswith("#include"):
            return True
    return False


def batches(files: list[str]) -> list[list[str]]:
    result = [[file] for file in files if must_be_alone(file)]
    shared = [file for file in files if [file] not in result]
    for in_tests in (True, False):
        kind = [file for file in shared if file.startswith("test/") == in_tests]
        count = -(-sum(file.endswith(".cc") for file in kind) // BATCH_SIZE) or 1
        # Dealt out, since neighbours are the likeliest to use the same private names.
        kind.sort(key=lambda file: file.endswith(".cc"))
        result += [kind[i::count] for i in range(count) if kind]
    return sorted(result, key=len, reverse=True)


def unit_text(batch: list[str]) -> str:
    """A translation unit with all of `batch`."""
    programs = [file for file in batch if is_program(file)] if len(batch) > 1 else []
    lines = [line for file in programs for line in lines_starting(file, "#include ")]
    lines += [f"#include <weft/{file}>" for file in batch if file not in programs]
    for i, file in enumerate(programs):
        lines += [f"namespace program_{i} {{", f"#include <weft/{file}>", "}"]
    return "".join(f"{line}  // NOLINT\n" for line in lines)


class Tidy:
    def __init__(self, scratch: Path, files: list[str]) -> None:
        self.scratch = scratch
        self.files = files
        (scratch / "weft").symlink_to(ROOT)

    def run(self, batch: list[str]) -> set[Finding]:
        with tempfile.NamedTemporaryFile("w", suffix=".cc", dir=self.scratch) as unit:
            unit.write(unit_text(batch))
            unit.flush()
            command = ["clang-tidy-19", "--quiet", f"--config-file={ROOT}/.clang-tidy"]
            command += [f"--header-filter=^{self.scratch}/weft/"]
            if batch[0].startswith("test/"):
                command += [f"--checks={TEST_CHECKS}"]
            command += [unit.name, "--", *FLAGS, f"-I{self.scratch}", f"-I{self.scratch}/weft"]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        parts = FINDING_START.split(done.stdout.replace(f"{self.scratch}/weft/", ""))[1:]
        if done.returncode not in (0, 1) or (done.returncode and not parts):
            text = f"clang-tidy failed [clang-diagnostic-error]\n{done.stdout}{done.stderr}"
            return {Finding("", text)}
        findings = {Finding(part.split(":")[0], part) for part in parts}
        return {f for f in findings if f.file in self.files or is_compile_error(f)}

    def check(self, batch: list[str]) -> set[Finding]:
        findings = self.run(batch)
        if len(batch) == 1:
            return findings
        errors = [f for f in findings if is_compile_error(f)]
        blamed = sorted({f.file for f in errors or findings if f.file.endswith(".cc")} & {*batch})
        rest = [file for file in batch if file not in blamed]
        if not errors:
            findings, again = {f for f in findings if f.file not in blamed}, []
        elif blamed:
            findings, again = set(), [rest] if rest else []
        elif all(f.file.endswith(".h") for f in errors):
            # Headers must get along with each other, so smaller batches would only hide this.
            again = []
        else:
            findings, again = set(), [batch[::2], batch[1::2]]
        return findings.union(*map(self.check, again + [[file] for file in blamed]))


def is_compile_error(finding: Finding) -> bool:
    return "[clang-diagnostic-error]" in finding.text


def chosen_files(paths: list[Path]) -> list[str]:
    files = []
    for path in (each.resolve() for each in paths or [ROOT]):
        if not path.exists() or not path.is_relative_to(ROOT):
            sys.exit(f"tools/lint: {path} is no file of this repository")
        if path.is_dir():
            files += files_under(path)
        elif is_checked(path):
            files.append(str(path.relative_to(ROOT)))
    return sorted(set(files))


def libraries_agree() -> bool:
    """Whether MODULE.bazel names the libraries that WORKSPACE gets from deps.bzl."""
    module = re.findall(r'system_library\(\s*name = "(.+?)"', (ROOT / "MODULE.bazel").read_text())
    table = re.findall(r'\(\s*"([\w-]+)",\s*\[', (ROOT / "tools/bazel/deps.bzl").read_text())
    for name in sorted({*module} ^ {*table}):
        print(f"error: {name} is in only one of MODULE.bazel and tools/bazel/deps.bzl")
    return {*module} == {*table}


def code_is_clean(files: list[str], fix: bool) -> bool:
    mode = ["-i"] if fix else ["--dry-run", "--Werror"]
    formatted = subprocess.run(["clang-format-19", *mode, *files], cwd=ROOT).returncode == 0

    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cores) as pool:
        tidied = [file for file in files if not file.startswith(NOT_TIDIED)]
        findings = set().union(*pool.map(Tidy(Path(scratch), tidied).check, batches(tidied)))
        dependent = errors_alone(list(filter(is_in_library, files)), pool)
    # A header's finding comes from each batch that includes it, with differing notes.
    unique = {finding.text.splitlines()[0]: finding.text for finding in sorted(findings)}
    print("".join([*unique.values(), *dependent]), end="")

    formatting = "clean" if formatted else "to be fixed with tools/lint --fix"
    print(f"lint: {len(files)} files, {len(unique)} clang-tidy findings, formatting {formatting}")
    print(f"lint: {len(dependent)} files do not compile alone")
    return formatted and not findings and not dependent


def python_is_clean(files: list[str]) -> bool:
    typed = [file for file in files if not file.endswith("_test.py")]
    failed = [tool for tool, given in (("flake8", files), ("mypy", typed))
              if given and subprocess.run([tool, *given], cwd=ROOT).returncode != 0]
    print(f"lint: {len(files)} Python files, findings from {' and '.join(failed) or 'no tool'}")
    return not failed


def links_hold(pages: list[str]) -> bool:
    broken = [message for page in pages for message in broken_links(ROOT, page)]
    print(f"{''.join(broken)}lint: {len(pages)} pages, {len(broken)} broken links")
    return not broken


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/lint", description=__doc__.splitlines()[0])
    parser.add_argument("--fix", action="store_true", help="reformat the files first")
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders (default: all)")
    arguments = parser.parse_args()
    files = chosen_files(arguments.paths)
    if not files:
        sys.exit("tools/lint: none of these is a C++, Python or Markdown file")

    pages = [file for file in files if file.endswith(".md")]
    code = [file for file in files if file.endswith(CODE_SUFFIXES)]
    scripts = [file for file in files if is_python(ROOT / file)]
    verdicts = [
        not code or code_is_clean(code, arguments.fix),
        not scripts or python_is_clean(scripts),
        not pages or links_hold(pages),
        bool(arguments.paths) or libraries_agree(),
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
