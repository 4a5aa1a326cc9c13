#!/usr/bin/env bash
# Runs the examples of greenlets and fibers as a user would.
set -euo pipefail

expect() {
  [[ $2 == "$3" ]] && return
  printf '%s\nwanted: %q\ngot:    %q\n' "$1" "$2" "$3" >&2
  exit 1
}

dialogue=$'command: hello\nare you sure?\ncommand: ls\nare you sure?\nbye'
expect 'quit asks first' "$dialogue" \
  "$(printf 'hello\nquit\nn\nls\nquit\ny\nnever\n' | examples/command_loop)"
expect 'a BOM, CRLF and blank lines change nothing' "$dialogue" \
  "$(printf '\xef\xbb\xbfhello\r\n\r\nquit\r\nn\r\nls\r\nquit\r\ny\r\n' | examples/command_loop)"
expect 'the last line needs no end' $'command: ls\nbye' "$(printf ls | examples/command_loop)"

coproc server { exec examples/fiber_echo_server --listen 127.0.0.1:0; }
# shellcheck disable=SC2154
trap 'kill "$server_PID"' EXIT
read -r banner <&"${server[0]}"
exec 3<>"/dev/tcp/127.0.0.1/${banner##*:}" 4<>"/dev/tcp/127.0.0.1/${banner##*:}"
echo second >&4
read -r reply <&4
expect 'an idle connection does not hold up another' second "$reply"
echo first >&3
read -r reply <&3
expect 'each connection gets its own bytes back' first "$reply"
