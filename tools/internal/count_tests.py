"""Prints how many test cases passed and failed, given the build events of a `bazel test`.

A test without doctest's summary counts as one case. So does each target that did not build, and
each test that failed with no case to blame (a crash, a timeout, a leak found at exit).
"""

import json
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

SUMMARY = re.compile(r"\[doctest\] test cases: *\d+ \| *(\d+) passed \| *(\d+) failed")


def log_of(result: dict[str, Any]) -> str:
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.log" and output.get("uri", "").startswith("file:"):
            return Path(unquote(urlparse(output["uri"]).path)).read_text(errors="replace")
    return ""


def cases_of(result: dict[str, Any]) -> tuple[int, int]:
    succeeded = result.get("status") == "PASSED"
    summaries = SUMMARY.findall(log_of(result))
    # Any before the last are those of child processes.
    passed, failed = map(int, summaries[-1]) if summaries else (int(succeeded), 0)
    return passed, 0 if succeeded else max(failed, 1)


def main() -> None:
    passed = failed = 0
    unbuilt = set()
    for event in map(json.loads, Path(sys.argv[1]).read_text().splitlines()):
        if "testResult" in event:
            good, bad = cases_of(event["testResult"])
            passed += good
            failed += bad
        elif target := event["id"].get("targetCompleted"):
            if not event.get("completed", {}).get("success"):
                unbuilt.add(target["label"])
    print(passed, failed + len(unbuilt))


if __name__ == "__main__":
    main()
