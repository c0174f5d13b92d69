// SPDX-License-Identifier: GPL-2.0

//! The machine's CPUs.

use crate::sysfs::read_file;
use met_model::{abi::parse::parse_ranges, CpuInfo};

const CPU_DIRECTORY: &str = "/sys/devices/system/cpu";

fn read_cpu_list(file_name: &str) -> Vec<u32> {
    let list = read_file(format!("{CPU_DIRECTORY}/{file_name}")).unwrap_or_default();
    let ranges = parse_ranges(&list).flatten();
    ranges.flat_map(|(first, last)| first..=last).collect()
}

/// Returns whether `list` is a valid list of possible CPUs that has none of `others`.
pub fn is_disjoint(list: &str, others: &str) -> bool {
    let highest = read_cpu_list("possible").pop().unwrap_or(0);
    parse_ranges(list).all(|range| {
        range.is_some_and(|(first, last)| {
            let mut others = parse_ranges(others).flatten();
            last <= highest && others.all(|(low, high)| last < low || high < first)
        })
    })
}

/// Returns the CPUs that are online.
pub fn list_online() -> Vec<CpuInfo> {
    let read_info = |number| CpuInfo {
        number,
        midr: read_file(format!(
            "{CPU_DIRECTORY}/cpu{number}/regs/identification/midr_el1"
        )),
    };
    read_cpu_list("online").into_iter().map(read_info).collect()
}

/// Returns the list of the CPUs that are not isolated, or `None` if no CPU is isolated.
pub fn format_housekeeping_list() -> Option<String> {
    let isolated = [read_cpu_list("isolated"), read_cpu_list("nohz_full")].concat();
    let mut cpus = read_cpu_list("possible");
    cpus.retain(|cpu| !isolated.contains(cpu));
    let ranges: Vec<_> = cpus
        .chunk_by(|cpu, next| cpu + 1 == *next)
        .map(|range| format!("{}-{}", range[0], range[range.len() - 1]))
        .collect();
    (!isolated.is_empty()).then(|| ranges.join(","))
}
