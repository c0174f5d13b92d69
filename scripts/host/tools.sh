# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Tools on the host, which are installed when they are missing.

as_root() {
	if ((EUID)); then sudo "$@"; else "$@"; fi
}

# install_host_packages PACKAGE...
install_host_packages() {
	local package missing=()
	command -v dpkg-query >/dev/null || die "the lab needs a Debian or Ubuntu host to install: $*"
	for package; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0

	say "installing on this machine: ${missing[*]}"
	as_root apt-get update -qq >&2
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}" >&2
}

# add_rust_components COMPONENT...
add_rust_components() {
	local component installed
	command -v rustup >/dev/null || die "the lab needs Rust 1.100 or later, from rustup"
	installed=$(rustup component list --installed)
	for component; do
		grep -q "^$component" <<<"$installed" || rustup component add "$component" >&2
	done
}

# Installs the tools of `make check` that cannot go into the cache.
install_check_tools() {
	local packages=()
	command -v cc >/dev/null || packages+=(gcc libc6-dev)
	command -v shellcheck >/dev/null || packages+=(shellcheck)
	python3 -m pip --version &>/dev/null || packages+=(python3-pip)
	((${#packages[@]} == 0)) || install_host_packages "${packages[@]}"
	add_rust_components clippy rustfmt
	require_node
}

RUFF=ruff==0.17.9

# run_ruff ARG...
run_ruff() {
	local directory
	directory=$(stage ruff "$(hash_of "$RUFF")" "fetching ruff" python3 -m pip install --upgrade --target=. "$RUFF")
	"$directory/bin/ruff" "$@"
}

fetch_node_tools() {
	cp "$CHECKOUT"/tests/package{,-lock}.json .
	npm ci --ignore-scripts --no-audit --no-fund
}

# run_node_tool NAME ARG...: runs one of those in tests/package.json.
run_node_tool() {
	local modules
	modules=$(stage node-tools "$(hash_of "$CHECKOUT/tests/package-lock.json")" "fetching ESLint and TypeScript" \
		fetch_node_tools)/node_modules
	NODE_PATH=$modules "$modules/.bin/$1" "${@:2}"
}
