# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The suite that uses the HTML report in a browser.

# with_node COMMAND...
with_node() {
	local PATH=/opt/node/bin:$PATH
	require_node
	"$@"
}

get_browser() {
	host_tool browser chromium-headless-shell fonts-dejavu-core
}

# with_browser SCRIPT ARG...: runs a script with $CHROMIUM ready to start.
with_browser() {
	local browser
	browser=$(get_browser)
	echo "<fontconfig><dir>$browser/usr/share/fonts</dir><cachedir>/tmp/fonts</cachedir></fontconfig>" >/tmp/fonts.conf
	METCTL=$HOST_METCTL CHROMIUM=$browser/usr/lib/chromium/chromium-headless-shell \
		CHROMIUM_LIBRARIES=$browser/usr/lib/x86_64-linux-gnu:$browser/usr/lib/x86_64-linux-gnu/pulseaudio \
		FONTCONFIG_FILE=/tmp/fonts.conf with_node timeout 600 node "$@"
}

suite_page() {
	local name
	for name in timeline controls values ranges long large names; do
		check "the HTML report: $name" with_browser "tests/browser/$name.test.js"
	done
	check "the demo runs" run_demo /tmp/demo
	check "the demo's HTML report shows its workload" with_browser tests/browser/demo.test.js /tmp/demo/report.html
}
