# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The build root: a Debian tree in the cache that holds every tool.

SUITE_NAME=trixie

ROOT_PACKAGES=(
	acpica-tools bc bindgen bison ca-certificates clang cpio device-tree-compiler dpkg-dev
	flex g++ gcc gcc-aarch64-linux-gnu kmod libc6-dev-arm64-cross libdw-dev libelf-dev
	libfdt-dev libglib2.0-dev libssl-dev lld llvm make meson ninja-build pahole pkgconf
	python3 python3-pip python3-venv rsync rust-clippy rust-src rustc rustfmt shellcheck
	xz-utils zlib1g-dev
)

# Whether an ordinary user may create the namespaces that mmdebstrap and bwrap need.
has_user_namespaces() {
	bwrap --ro-bind / / --unshare-pid --proc /proc true 2>/dev/null &&
		{ ((EUID == 0)) || grep -q "^$(id -un):" /etc/subuid; }
}

bootstrap_root() {
	local mirror packages
	packages=$(IFS=, && echo "${ROOT_PACKAGES[*]}")
	rm -rf tree
	mkdir tree
	# By way of tar, so that the user owns every file and can delete the cache.
	"${ELEVATE[@]}" mmdebstrap --verbose --variant=apt --architectures=amd64,arm64 \
		--dpkgopt={force-unsafe-io,path-exclude=/usr/share/{doc,locale}/'*'} \
		--include="$packages" "$SUITE_NAME" - |
		tar -x -C tree --no-same-owner --exclude='./dev/*'

	mirror=$(awk '$1 == "deb" { for (i = 2; i <= NF; i++) if ($i ~ "://") { print $i; exit } }' \
		tree/etc/apt/sources.list)
	cat >>tree/etc/apt/sources.list <<-EOF
		deb $mirror $SUITE_NAME-backports main
		deb-src $mirror $SUITE_NAME main
	EOF
	echo 'APT::Sandbox::User "root";' >tree/etc/apt/apt.conf.d/50lab
	mkdir -p tree/{cache,src,opt/{rust,node}}
}

# More options for bwrap.
ROOT_MOUNTS=()

# Installs what the build root needs on the host, and sets ELEVATE. It may ask for a password.
prepare_host() {
	install_host_packages bubblewrap ca-certificates debian-archive-keyring mmdebstrap uidmap
	add_rust_components clippy rustfmt rust-src rust-std-aarch64-unknown-linux-gnu

	ELEVATE=()
	if ! has_user_namespaces; then
		say "this machine denies user namespaces, so sudo sets up the build root"
		sudo -v
		ELEVATE=(sudo)
	fi
}

# enter_root ARG...: replaces this shell with scripts/lab in the build root, with the checkout at /src.
enter_root() {
	local root rust node name environment=() become=()
	declare -p ELEVATE &>/dev/null || prepare_host
	# The host's Rust builds all but the module and the kernels.
	rust=$(rustc --print sysroot)
	# Only some tests need it.
	node=$(node -p 'path.resolve(process.execPath, "../..")' 2>/dev/null || echo /absent)

	((${#ELEVATE[@]} == 0)) || become=(setpriv --reuid "$(id -u)" --regid "$(id -g)" --clear-groups)
	root=$(stage root "$(hash_of "$SUITE_NAME" "${ROOT_PACKAGES[@]}")" \
		"creating the Debian build root (about 1.5 min)" bootstrap_root)

	for name in TERM http_proxy https_proxy no_proxy "${!LAB_@}"; do
		[[ -z ${!name-} ]] || environment+=(--setenv "$name" "${!name}")
	done
	exec "${ELEVATE[@]}" bwrap --die-with-parent --unshare-pid \
		--bind "$root/tree" / --dev /dev --proc /proc --perms 1777 --tmpfs /tmp \
		--ro-bind /etc/resolv.conf /etc/resolv.conf \
		--ro-bind /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt \
		--ro-bind "$rust" /opt/rust --ro-bind-try "$node" /opt/node \
		--bind "$CACHE" /cache --bind "$CHECKOUT" /src "${ROOT_MOUNTS[@]}" --chdir /src \
		--clearenv --setenv PATH /usr/bin:/usr/sbin --setenv HOME /cache/home \
		--setenv LC_ALL C.UTF-8 --setenv HOST_CACHE "$CACHE" "${environment[@]}" \
		"${become[@]}" /src/scripts/lab "$@"
}

# enter_root_with_files SCRIPT FILE...: runs the command `script`. The files can be outside the
# checkout, so they are mounted at /tmp/script and in /tmp/files.
enter_root_with_files() {
	local file name
	local -A paths_by_name
	[[ -f ${1-} ]] || die "the script '${1-}' is not a file; usage: scripts/lab script SCRIPT [FILE...]"
	ROOT_MOUNTS=(--ro-bind "$(realpath -- "$1")" /tmp/script --dir /tmp/files)
	for file in "${@:2}"; do
		[[ -e $file ]] || die "the file '$file' does not exist"
		name=$(basename -- "$file")
		[[ -z ${paths_by_name[$name]-} ]] || die "'${paths_by_name[$name]}' and '$file' would both be /lab/$name"
		paths_by_name[$name]=$file
		ROOT_MOUNTS+=(--ro-bind "$(realpath -- "$file")" "/tmp/files/$name")
	done
	enter_root script
}
