# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The suites of make check. They need no build root, kernel or QEMU.

PAGE_ASSETS=tools/met-export/src/html/assets

# format_rust [RUSTFMT_OPTION...]
format_rust() {
	cd "$CHECKOUT" || exit
	add_rust_components rustfmt
	rustfmt --edition 2021 met_main.rs rust/standalone/{lib,compiler_builtins}.rs "$@"
	cargo fmt --all -- "$@"
}

lint_shell() {
	shellcheck --external-sources .ci/run scripts/{lab,configure,probe,precompiled/*} scripts/*/*.sh \
		tests/{dkms,runner,guest/{init,demo}} packaging/*/p*
}

has_no_unsafe_outside_rust() {
	! grep -rnw -e unsafe -e unsafe_code src
}

# A module of guest tests that no suite named would never run.
every_guest_module_has_a_suite() {
	local module
	while read -r module; do
		grep -Eq "(guest|core) [^ ]+ [a-z0-9-]+ '?([a-z_0-9]+ )*$module\b" scripts/commands/*.sh ||
			die "no suite runs the guest's module '$module'"
	done < <(sed -n 's/^mod \(.*\);/\1/p' tests/guest/tests/*/main.rs)
}

suite_lint() {
	check rustfmt format_rust --check
	check "unsafe only in rust/" has_no_unsafe_outside_rust
	check "every guest module has a suite" every_guest_module_has_a_suite
	check shellcheck lint_shell
	check ruff run_ruff check --no-cache tests/*/*.py
	check eslint run_node_tool eslint --config tests/eslint.config.js --max-warnings 0 tests "$PAGE_ASSETS"
	check tsc run_node_tool tsc --noEmit --allowJs --checkJs --strict --target es2022 "$PAGE_ASSETS"/*.js
	check "clippy on tools and tests" cargo clippy --locked --keep-going --workspace --all-targets -- -D warnings
}

suite_host() {
	local status=0
	check "the test runner stops and reports" tests/runner
	cargo test --locked --no-fail-fast --workspace --exclude guest 2>&1 | tee "$LOGS/host.log" || status=$?
	record_rust_tests "host" "$LOGS/host.log" "$status"
}
