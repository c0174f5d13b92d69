// SPDX-License-Identifier: GPL-2.0

//! Failing allocations, on the debug kernel.

use crate::{assert_exact, assert_no_leaks};
use guest::{
    lab::{try_insmod, try_rmmod},
    met::{self, ROOT},
    model::DEVICES,
    situations,
    system::{list, read, try_write, write},
    Driver, Lab,
};
use std::{fs, os::unix::fs::FileExt};

/// Runs `work` again and again, with its first, second and later allocation failing in turn. As
/// many as `prelude` makes are passed over.
fn fail_each_allocation(prelude: impl FnOnce(), mut work: impl FnMut(&dyn Fn(bool))) -> usize {
    let (file, mut failures) = ("/proc/thread-self/fail-nth", 0);
    write("/sys/kernel/debug/failslab/verbose", 0);
    write("/sys/kernel/debug/failslab/ignore-gfp-wait", "N");
    // Only what the module asks for. The kernel warns when it cannot set up a trace event.
    let symbols = read("/proc/kallsyms");
    let kernel = symbols
        .lines()
        .find_map(|line| line.strip_suffix(" T _stext"))
        .unwrap();
    write(
        "/sys/kernel/debug/failslab/require-end",
        format!("0x{kernel}"),
    );
    let switch = fs::File::options()
        .read(true)
        .write(true)
        .open(file)
        .unwrap();
    // Sets the countdown to the failure, and returns what was left of the last.
    let swap = |nth: u32| {
        let mut left = [0; 16];
        let length = switch.read_at(&mut left, 0).unwrap();
        switch.write_at(nth.to_string().as_bytes(), 0).unwrap();
        let left = std::str::from_utf8(&left[..length]).unwrap();
        left.trim().parse::<u32>().unwrap()
    };
    swap(1_000_000);
    prelude();
    let passed_over = 1_000_000 - swap(0);

    // Every allocation at first, and then a sample that still reaches the last ones.
    for nth in std::iter::successors(Some(1), |nth| Some(nth + 1 + nth / 16)) {
        let is_past_the_end = std::cell::Cell::new(false);
        work(&|arm| is_past_the_end.set(swap(if arm { passed_over + nth } else { 0 }) != 0));
        if is_past_the_end.get() {
            break;
        }
        failures += 1;
    }
    failures
}

#[test]
fn every_failure_in_load_and_probe_unwinds() {
    let lab = Lab::idle();
    // Older kernels count the loader's allocations too. This load ends just before the module runs.
    let load = || assert_eq!(try_insmod("met", "poll_period_sec=0"), Err(libc::EINVAL));
    let failures = fail_each_allocation(load, |arm| {
        arm(true);
        let _ = try_insmod("met", "");
        arm(false);
        assert!(matches!(try_rmmod("met"), Ok(()) | Err(libc::ENOENT)));
        assert!(list(DEVICES)
            .iter()
            .all(|name| !name.starts_with("dsu") && !name.starts_with("ddr")));
        assert!(!read("/proc/interrupts").contains("met-") && !fs::exists(ROOT).unwrap());
    });
    assert!(failures > 50, "{failures}");

    lab.load(Driver::Met);
    assert_exact(&lab, &lab.pmus, situations::ordinary);
    lab.unload();
    assert_no_leaks();
}

#[test]
fn a_selection_that_runs_out_of_memory_leaves_one_that_works() {
    let lab = Lab::new();
    let (pmu, file) = (lab.pmu("dsu_0"), format!("{ROOT}/dsu"));
    met::set("sample_rate", 0);
    met::set("dsu", "l3d_cache");
    met::set("run", 1);
    let failures = fail_each_allocation(
        || {},
        |arm| {
            arm(true);
            let result = try_write(&file, "l3d_cache,cycles");
            arm(false);
            assert_eq!(
                met::get("dsu"),
                if result.is_ok() {
                    "l3d_cache,cycles"
                } else {
                    "l3d_cache"
                }
            );

            guest::Tracer::top().clear();
            pmu.inject(0x2b, 5);
            met::set("flush", 1);
            assert_eq!(
                guest::Tracer::top().read().samples("dsu_0").sums().first(),
                Some(&5)
            );
            met::set("dsu", "l3d_cache");
        },
    );
    assert!(failures > 20, "{failures}");
}
