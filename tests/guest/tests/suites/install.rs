// SPDX-License-Identifier: GPL-2.0

//! The Debian package, in Debian's kernel with Debian's own DSU driver.

use crate::metctl::totals;
use guest::{
    system::{read, shell},
    trace::Trace,
    Lab,
};
use std::path::Path;

/// Does what udev does at boot for the DSUs, and returns the modules that are then loaded.
fn autoload() -> String {
    shell("modprobe -b $(cat /sys/bus/platform/devices/dsu-pmu-0/modalias) && cut -d' ' -f1 /proc/modules")
}

#[test]
fn the_package_installs_takes_over_counts_and_goes_away() {
    let lab = Lab::idle();
    shell("mkdir -p /var/lib/dpkg && touch /var/lib/dpkg/status && cp -r /lab/stock-modules /usr/lib/modules && depmod");
    // BusyBox's shell would run its own depmod for the package's scripts.
    shell("ln -sf bash /usr/bin/sh");
    let files = "find /etc /usr -type f ! -name 'modules.*' | sort";
    let before = shell(files);

    // The guest has no package database, and so none of the packages that this one needs.
    shell("dpkg --force-depends,bad-path -i /lab/met_*.deb");
    assert_eq!(
        autoload(),
        "arm_dsu_pmu\n",
        "installing has changed which driver binds"
    );
    assert!([
        "man/man1/metctl-record.1.gz",
        "bash-completion/completions/metctl"
    ]
    .iter()
    .all(|file| Path::new("/usr/share").join(file).exists()));

    shell("modprobe met");
    shell(
        lab.log("to hand it over: ")[0]
            .split_once("over: ")
            .unwrap()
            .1,
    );
    let stat = shell("perf stat -x, -e dsu/event=0x11/ board inject dsu_1 0x11 4242");
    assert!(stat.starts_with("4242,"), "{stat}");
    shell("echo l3d_cache,l3d_cache_refill > /sys/kernel/met/dsu");
    let work = "sh -c 'board inject dsu_0 0x2b 1000; board inject dsu_0 0x2a 30; sleep 0.01'";
    let report = shell(&format!(
        "cd /tmp; trace-cmd record -e met {work} >/dev/null 2>&1 && trace-cmd report"
    ));
    assert_eq!(Trace::parse(&report).samples("dsu_0").sums(), [1000, 30]);
    shell(&format!(
        "cd /tmp; /usr/bin/metctl record -e dsu/l3d_cache/ -- {work}"
    ));
    assert_eq!(
        totals("/tmp/met.trace"),
        ["dsu_0/l3d_cache 1000", "dsu_1/l3d_cache 0"]
    );

    shell("rmmod met && mkdir /etc/modprobe.d && cp /usr/share/doc/met/examples/met.conf /etc/modprobe.d/");
    assert_eq!(autoload(), "met\n");
    shell("rmmod met && rm /etc/modprobe.d/met.conf && dpkg --force-bad-path --purge met");
    assert_eq!(shell(files), before);
    assert!(!read(format!(
        "/usr/lib/modules/{}/modules.dep",
        read("/proc/sys/kernel/osrelease")
    ))
    .contains("met.ko"));
}
