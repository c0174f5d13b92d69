// SPDX-License-Identifier: GPL-2.0

//! Adds a selection to a back end, and describes the recording that it will produce.

use crate::{
    backend::{Backend, SamplingOptions},
    events::Selection,
    metrics::read_machine_metadata,
    select::{count_counters, list_event_infos},
    sysfs::read_file,
};
use anyhow::{ensure, Result};
use met_metrics::Request;
use met_model::{Metadata, MAX_COUNTERS, MAX_CPUS};
use std::time::SystemTime;

const BOARD_MODEL_PATHS: [&str; 2] = ["/proc/device-tree/model", "/sys/class/dmi/id/product_name"];

/// Fails if a reader would reject a recording of `counter_count` counters with `metadata`.
pub fn check_limits(counter_count: usize, metadata: &Metadata) -> Result<()> {
    ensure!(
        counter_count <= MAX_COUNTERS,
        "the selection has {counter_count} counters over all CPUs and PMUs, and the limit is \
         {MAX_COUNTERS}: select fewer events, or fewer CPUs with --cpu"
    );
    let highest_cpu = metadata
        .cpus
        .iter()
        .map(|cpu| cpu.number)
        .max()
        .unwrap_or(0);
    ensure!(
        highest_cpu < MAX_CPUS,
        "CPU {highest_cpu} is online, and a recording's CPU numbers must be below {MAX_CPUS}"
    );
    if !metadata.metrics.is_empty() {
        // A reader builds this catalog too, which limits the number and size of definitions.
        Request::default().build_catalog(metadata)?;
    }
    Ok(())
}

/// Adds `selections` to `backend`, and returns the metadata of the recording, without its command.
pub fn configure_backend(
    backend: &dyn Backend,
    selections: &[Selection],
    cpus: Option<&str>,
    request: &Request,
    options: SamplingOptions,
    warnings: &mut Vec<String>,
) -> Result<Metadata> {
    let selections = backend.add_selections(selections, cpus, warnings)?;
    let board = BOARD_MODEL_PATHS
        .into_iter()
        .find_map(read_file)
        .unwrap_or_default();
    let metadata = Metadata {
        version: Metadata::VERSION,
        board: board.trim_end_matches('\0').into(),
        kernel: read_file("/proc/sys/kernel/osrelease").unwrap_or_default(),
        date: SystemTime::UNIX_EPOCH
            .elapsed()
            .map_or(0, |time| time.as_secs()),
        rate: options.rate_hz,
        sched: options.has_sched,
        events: list_event_infos(&selections),
        ..read_machine_metadata(request)
    };
    check_limits(count_counters(&selections), &metadata)?;
    Ok(metadata)
}
