#!/usr/bin/env bash
# Checks that clang says of each mistake what its comment expects, and nothing else. So it also
# checks that the headers give no warning.
set -euo pipefail
ln -s "$PWD" "$TEST_TMPDIR/weft"
clang++-19 -std=c++20 -fsyntax-only -Wall -Wextra -Wpedantic -ferror-limit=0 \
  -Xclang -verify -Xclang -verify-ignore-unexpected=note \
  -I "$TEST_TMPDIR" -isystem sched/overlay test/integration/misuse/mistakes.cpp
