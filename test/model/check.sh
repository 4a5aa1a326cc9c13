#!/usr/bin/env bash
# Usage: check.sh MODEL.pml
# Explores every state of a model with spin, which must find no error. Then turns on each of the
# model's WITHOUT_ switches in turn, and spin must find one: that shows the model can fail.
set -euo pipefail
model=$(basename "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$(dirname "$1")"/*.pml "$scratch"
cd "$scratch"

fail() {
  cat report
  echo "$model: $1"
  exit 1
}

# Usage: explore [SPIN_OPTION...]
explore() {
  spin "$@" -a "$model" >report || fail "spin refused it"
  gcc -w -DSAFETY -DNOFAIR -o pan pan.c
  ./pan -n -m100000 -w20 >report || fail "the search broke off"
}

explore
if ! grep -q 'errors: 0$' report; then
  spin -t -p -g "$model" || true
  fail "the protocol has an error; the steps above lead to it"
fi
! grep -qE 'too small|not completed|out of memory' report || fail "the search was not exhaustive"
echo "no error in $(awk '/states, stored/ { print $1 }' report) states"

switches=$(grep -oE 'WITHOUT_[A-Z_]+' "$model" | sort -u) || fail "it has no switch"
for switch in $switches; do
  explore "-D$switch"
  found=$(grep -m1 -oE '^pan:1: (assertion violated|invalid end state)' report) ||
    fail "no error was found with $switch"
  echo "$switch: ${found#pan:1: }"
done
