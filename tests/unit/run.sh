#!/usr/bin/env bash
# Runs unit test programs side by side, from the root of the checkout: run.sh JOBS PROGRAM...
# Prints the whole output of those that fail, each skip with its reason, and the counts.
set -euo pipefail

readonly timeout_s=120
jobs=$1
shift

# shellcheck disable=SC2016 # The inner shell expands these.
printf '%s\n' "$@" | xargs -P "$jobs" -I {} sh -c \
	'timeout "$1" "$0" >"$0.log" 2>&1; echo $? >"$0.status"' {} "$timeout_s"

failed=()
for program; do
	status=$(<"$program.status")
	if [ "$status" = 0 ]; then
		# A test prints its reason just before it skips.
		awk -v program="${program##*/}" '/^\[  SKIPPED \]/ && !is_summary { print program ": skipped " $NF ": " last }
			/^\[=+\]/ { is_summary = / run\.$/ } { last = $0 }' "$program.log" | sort -u
	else
		cat "$program.log"
		[ "$status" != 124 ] || echo "$program did not end in $timeout_s s"
		failed+=("$program")
	fi
done
awk -v programs=$# '/^\[  PASSED  \]/ { passed += $4 } /^\[  SKIPPED \].* listed below/ { skipped += $(NF - 3) }
	END { printf "Unit tests: %d passed and %d skipped, in %d programs\n", passed, skipped, programs }' "${@/%/.log}"
[ ${#failed[@]} -eq 0 ] || {
	echo "Failed: ${failed[*]}" >&2
	exit 1
}
