#!/usr/bin/env bash
# fresh-clone.sh LINK: builds a new clone of this commit, unless LINK already leads to one.
# The clone lies outside the checkout, so that it cannot find the checkout's npm packages.
set -euo pipefail

link=$1
if [ ! -d "$link/.git" ] || [ "$(git -C "$link" rev-parse HEAD)" != "$(git rev-parse HEAD)" ]; then
	[ ! -L "$link" ] || rm -rf "$(readlink "$link")" "$link"
	mkdir -p "$(dirname "$link")"
	ln -s "$(mktemp -d)" "$link"
	git -c advice.detachedHead=false clone --quiet --depth=1 "file://$PWD" "$link/"
fi
cd -P "$link"
npm_config_prefer_offline=true scripts/setup build
# Optimising would take three times as long.
env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u CC make --silent -j"$(nproc)" CFLAGS=-O0
