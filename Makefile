# SPDX-License-Identifier: GPL-2.0

KDIR ?= /lib/modules/$(shell uname -r)/build

# Not every shell expands a tilde after "KDIR=".
kdir := $(if $(filter ~%,$(firstword $(KDIR))),$(wildcard $(KDIR)),$(KDIR))

.PHONY: modules modules_install clean rust-analyzer configure \
	debian deb demo shell check test test-full bench compare format help

modules modules_install rust-analyzer: configure
	$(MAKE) -C $(kdir) M=$(CURDIR) met-build=$(build) $@

clean:
	$(MAKE) -C $(kdir) M=$(CURDIR) $@

configure:
	$(if $(word 2,$(CURDIR)),$(error Kbuild cannot work in '$(CURDIR)': move met to a path without spaces))
	$(if $(word 2,$(kdir)),$(error Kbuild cannot work in '$(kdir)': give KDIR a path without spaces))
	$(eval answer := $(shell RUSTC='$(RUSTC)' BINDGEN='$(BINDGEN)' RUST_LIB_SRC='$(RUST_LIB_SRC)' \
		MET_RUST='$(MET_RUST)' scripts/configure '$(or $(kdir),$(KDIR))'))
	$(eval build := $(firstword $(answer)))
	$(if $(filter error,$(build)),$(error $(wordlist 2,999,$(answer))))
	$(if $(filter standalone,$(build)),$(if $(filter rust-analyzer,$(MAKECMDGOALS)), \
		$(error rust-analyzer needs a kernel with Rust-for-Linux: set KDIR to one)))
	@echo "met: $(wordlist 2,999,$(answer))"

debian deb demo shell check bench compare format:
	@scripts/lab $@

test test-full:
	@scripts/lab $@ $(SUITE)

help:
	@echo 'The module, for the kernel in KDIR (takes ARCH, LLVM, CROSS_COMPILE, CLIPPY, MET_RUST):'
	@echo '  modules          build met.ko (the default)'
	@echo '  modules_install  install it'
	@echo '  clean            remove what was built'
	@echo '  rust-analyzer    write rust-project.json'
	@echo
	@echo "For Debian's stock arm64 kernel:"
	@echo '  debian           prepare that kernel and build met.ko for it'
	@echo '  deb              package met.ko, its source for DKMS, and metctl'
	@echo
	@echo 'The lab, an emulated board:'
	@echo '  demo             run the four commands'
	@echo '  shell            get a prompt on the board'
	@echo '  check            run the formatters, linters and host tests'
	@echo '  test             run those and the main boards, or the suites in SUITE'
	@echo '  test-full        run every test'
	@echo '  bench            measure the cost beside perf and the C drivers'
	@echo '  compare          count in difficult situations beside the C drivers'
	@echo '  format           run rustfmt'
