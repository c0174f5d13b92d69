// SPDX-License-Identifier: GPL-2.0

//! Connects the analysis of `--stop-when` to a session.

use anyhow::Result;
use met_analysis::{Condition, Trigger};
use met_capture::{SessionSetup, StopCondition};
use met_model::{CounterRegistry, Record, RecordFilter, RecordSink};

pub struct StopTrigger(Trigger);

impl StopTrigger {
    /// Fails if `condition` names no counter or metric of the recording.
    pub fn new(condition: &Condition, setup: &SessionSetup) -> Result<Self> {
        Trigger::new(
            condition,
            setup.get_metadata(),
            &setup.list_expected_counters()?,
        )
        .map(Self)
    }
}

impl RecordSink for StopTrigger {
    fn get_filter(&self) -> RecordFilter {
        self.0.get_filter()
    }

    fn handle_record(&mut self, record: Record<'_>, registry: &CounterRegistry) -> Result<()> {
        self.0.handle_record(record, registry)
    }
}

impl StopCondition for StopTrigger {
    fn poll(&mut self, now_ns: u64, registry: &CounterRegistry) -> Result<Option<(u64, String)>> {
        self.0.poll(now_ns, registry)
    }
}
