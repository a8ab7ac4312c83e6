# shellcheck shell=bash
# Shared by the scripts in this folder. Moves to the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() {
	echo "${0##*/}: $*" >&2
}

die() {
	say "$@"
	exit 1
}

have() {
	command -v "$1" >/dev/null
}

is_root() {
	[ "$(id -u)" -eq 0 ]
}

# A fresh machine has no package lists, and old lists name files that the mirror has dropped.
# One unreachable source is no reason to stop: the step that needs a package will say so.
refresh_package_lists() {
	if is_root; then
		apt-get update -qq >&2 || say "could not refresh all package lists"
	fi
}

# Prints the versions in the named lists (latest, early) of tests/node-versions.json.
node_versions() {
	node -p 'const lists = require("./tests/node-versions.json");
		process.argv.slice(1).flatMap((name) => lists[name]).join("\n")' "$@"
}
