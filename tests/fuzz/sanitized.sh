#!/usr/bin/env bash
# Runs a command, and fails if any sanitized process under it wrote a report, noticed or not.
set -euo pipefail

reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT
# Some tests run loopscope as another user.
chmod 1777 "$reports"
export ASAN_OPTIONS=log_path=$reports/report:${ASAN_OPTIONS:-}
export UBSAN_OPTIONS=log_path=$reports/report:print_stacktrace=1

status=0
"$@" || status=$?
for report in "$reports"/*; do
	[ -s "$report" ] || continue
	cat "$report" >&2
	status=1
done
exit $status
