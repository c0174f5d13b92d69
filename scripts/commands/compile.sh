# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The suite that lints the module, and builds it for ARMv7 without compiling a kernel.

# lint_module KERNEL_NAME
lint_module() {
	build_module "$(kernel "$1")" "/tmp/clippy-$1.ko" CLIPPY=1 KRUSTFLAGS=-Dwarnings KCFLAGS=-Werror
}

lint_c_style() {
	"$(linux_source)/source/scripts/checkpatch.pl" --no-tree --quiet --terse --file \
		--ignore ALLOC_WITH_SIZEOF,OPEN_ENDED_LINE,PARENTHESIS_ALIGNMENT,LONG_LINE_STRING,AVOID_EXTERNS,NEW_TYPEDEFS,PRINTK_WITHOUT_KERN_LEVEL \
		rust/*.h rust/{helpers,standalone,trace}/*.c tests/modules/*.c tests/qemu/*/*.c tests/cores/*.c
}

builds_for_armv7() {
	lint_module armv7-headers
	[[ $(llvm-readelf --file-header /tmp/clippy-armv7-headers.ko) =~ Machine:\ +ARM ]]
	[[ $(modinfo -F alias /tmp/clippy-armv7-headers.ko) == *arm,cortex-a15-pmu* ]]
}

suite_compile() {
	kernel stock >/dev/null
	start_job check checkpatch lint_c_style
	start_job check "clippy on the module" lint_module stock
	start_job check "the module builds for ARMv7" builds_for_armv7
}
