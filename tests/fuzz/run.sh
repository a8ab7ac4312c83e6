#!/usr/bin/env bash
# Runs harnesses one after the other, from the root of the checkout: run.sh FUZZER [OPTION] [NAME...]
set -euo pipefail

readonly all=(arm64_decoder cdp census decoder elf function_names graphql http http2 inspector kubernetes mask mongodb mysql otlp outbound pending perf_map pool postgres recording redis report source_map spans typed v8 values)
# The tries of --short, which take a second or two for each.
declare -Ar short_runs=(
	[arm64_decoder]=3000
	[cdp]=300 [elf]=300 [http]=5000 [inspector]=3000 [kubernetes]=5000 [outbound]=2000 [perf_map]=500 [pool]=1000
	[recording]=60 [report]=1000 [source_map]=500 [spans]=300 [v8]=100 [values]=200 [decoder]=20000 [mask]=2000
	[function_names]=2000 [graphql]=20000 [http2]=2000 [census]=10 [pending]=10
	[postgres]=1500 [mysql]=1500 [redis]=3000 [mongodb]=3000 [otlp]=5000 [typed]=5000
)
readonly fuzzer=$1
readonly kept=${fuzzer%/*}/fuzz
shift

seconds=60
short=
names=()
while [ $# -gt 0 ]; do
	case $1 in
	--short) short=1 ;;
	--seconds) seconds=$2 && shift ;;
	-*)
		echo "usage: make fuzz ARGS='[--short | --seconds N] [NAME...]'; the names are ${all[*]}"
		[ "$1" = --help ]
		exit
		;;
	*) names+=("$1") ;;
	esac
	shift
done
[ ${#names[@]} -gt 0 ] || names=("${all[@]}")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export FUZZ_LIBRARY=$scratch/subject.so
export UBSAN_OPTIONS=print_stacktrace=1
# Memory that is reused sooner takes fewer page faults. One input frees far less than this.
export ASAN_OPTIONS=quarantine_size_mb=32:malloc_context_size=8
cc -shared -nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,-z,common-page-size=16 \
	-o "$FUZZ_LIBRARY" tests/fuzz/subject.s

failed=()
for name in "${names[@]}"; do
	export FUZZ_HARNESS=$name FUZZ_DIR=$scratch/$name
	mkdir -p "$FUZZ_DIR/corpus" "$kept/$name"
	# New inputs go to the first folder. A long run builds on the last one's.
	if [ "$short" ]; then
		arguments=(-seed=1 "-runs=${short_runs[$name]:-0}" "$FUZZ_DIR/corpus")
	else
		arguments=("-max_total_time=$seconds" "$kept/$name" "$FUZZ_DIR/corpus")
	fi
	[ ! -d "tests/fuzz/inputs/$name" ] || arguments+=("tests/fuzz/inputs/$name")
	if "$fuzzer" -timeout=60 -malloc_limit_mb=512 -len_control=0 -max_len=32768 -print_funcs=0 \
		"-artifact_prefix=$kept/$name-" "${arguments[@]}" >"$kept/$name.log" 2>&1; then
		echo "$name: $(grep -a '^#.*DONE' "$kept/$name.log")"
	else
		grep -av '^#[0-9]' "$kept/$name.log" | tail -n 70 >&2
		failed+=("$name")
	fi
done
[ ${#failed[@]} -eq 0 ] || {
	echo "Failed: ${failed[*]}. Once it is mended, keep the input in tests/fuzz/inputs/NAME/" >&2
	exit 1
}
