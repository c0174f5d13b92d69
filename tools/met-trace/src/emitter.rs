// SPDX-License-Identifier: GPL-2.0

//! Converts rows of counts to readings, gaps, lost data and suspends, for all readers.

use crate::{
    header::{Header, SampleKind},
    registrar::CounterRegistrar,
    suspend::{find_excess_ns, SuspendCandidate, SuspendHistory},
};
use anyhow::Result;
use met_model::{
    ContextId, CounterRegistry, Diagnostics, Gap, GroupId, LostData, Metadata, Reading, Record,
    RecordSink, Scale, Scope, Warning,
};
use std::{
    collections::{btree_map::Entry, BTreeMap},
    ops::Range,
};

/// A tracer disables its events one by one, so a header can follow the last sample by this long.
const MAX_SHUTDOWN_NS: u64 = 250_000_000;

/// The longest time that multiplexing takes to switch groups. A longer silence is lost data.
const MAX_ROTATION_NS: u64 = 250_000_000;

/// The first version of the format that records suspend.
const SUSPEND_RECORD_VERSION: u32 = 4;

/// A header, and the group of its columns once it has had a reading.
pub(crate) struct Columns {
    pub header: Header,
    group: Option<(GroupId, ContextId)>,
}

impl Columns {
    pub fn new(header: Header) -> Self {
        let group = None;
        Self { header, group }
    }

    /// Returns whether the registry has the counters of these columns.
    pub fn is_registered(&self) -> bool {
        self.group.is_some()
    }
}

/// The time that one row of counts covers.
#[derive(Clone, Copy)]
pub(crate) struct RowTime {
    /// When the counters were read, on the recording's clock.
    pub end_ns: u64,
    /// The time since the previous read, if all counts cover exactly that time.
    pub interval_ns: Option<u64>,
    /// The part of that time in which the group was scheduled, if the format states it.
    pub running_ns: Option<u64>,
    /// How many ticks in the interval took no sample, if the format states it. Only then can
    /// suspend be inferred. The caller adds it to [`Diagnostics::skipped_tick_count`].
    pub skipped_tick_count: Option<u64>,
}

impl RowTime {
    /// Returns the time of a row whose format states no more than these two values.
    pub fn new(end_ns: u64, interval_ns: Option<u64>) -> Self {
        Self {
            end_ns,
            interval_ns,
            running_ns: None,
            skipped_tick_count: None,
        }
    }
}

/// What is known of a context since its latest reading, whichever CPU and group that had.
#[derive(Clone, Copy, Default)]
pub(crate) struct ContextState {
    /// The time of the latest reading.
    pub time_ns: Option<u64>,
    /// The same time on the module's clock, if the reader knows it.
    pub module_time_ns: Option<u64>,
    /// Whether a gap has begun since, which explains any silence.
    pub is_in_gap: bool,
    /// The start and end of a time without readings, which the next reading classifies.
    silence: Option<(u64, u64)>,
    /// Whether the reader knows that readings are missing in `silence`.
    has_missing_rows: bool,
    /// Whether the latest reading was of a multiplexed group.
    was_multiplexed: bool,
}

/// Registers the counters of a recording, and passes its rows to a sink.
pub(crate) struct ReadingEmitter {
    pub registry: CounterRegistry,
    /// The recording's description. [`Self::emit_metadata`] sets it.
    pub metadata: Metadata,
    pub diagnostics: Diagnostics,
    /// Whether to infer suspend from long intervals. [`Self::emit_metadata`] updates it.
    pub infers_suspend: bool,
    /// Whether timestamps include suspend. Used where no previous reading shows that.
    pub has_boot_clock: bool,
    registrar: CounterRegistrar,
    /// Indexed by [`ContextId`].
    states: Vec<ContextState>,
    suspends: SuspendHistory,
    candidates: BTreeMap<ContextId, SuspendCandidate>,
}

impl Default for ReadingEmitter {
    fn default() -> Self {
        Self {
            registry: CounterRegistry::default(),
            metadata: Metadata::default(),
            diagnostics: Diagnostics::default(),
            infers_suspend: true,
            has_boot_clock: true,
            registrar: CounterRegistrar::default(),
            states: Vec::new(),
            suspends: SuspendHistory::default(),
            candidates: BTreeMap::new(),
        }
    }
}

impl ReadingEmitter {
    /// Emits `metadata`, and takes the events and scales of later counters from it.
    pub fn emit_metadata(&mut self, metadata: Metadata, sink: &mut impl RecordSink) -> Result<()> {
        self.infers_suspend = metadata.version < SUSPEND_RECORD_VERSION;
        self.registrar.set_events(&metadata.events);
        self.metadata = metadata;
        sink.handle_record(Record::Metadata(&self.metadata), &self.registry)
    }

    /// Sets the scale of the counter called `name`, which need not exist yet.
    pub fn set_scale(&mut self, name: String, scale: Scale) {
        self.registrar.set_scale(name, scale, &mut self.registry);
    }

    #[inline]
    fn get_group(&mut self, columns: &mut Columns) -> Result<(GroupId, ContextId)> {
        match columns.group {
            Some(ids) => Ok(ids),
            None => self.register_columns(columns),
        }
    }

    #[cold]
    fn register_columns(&mut self, columns: &mut Columns) -> Result<(GroupId, ContextId)> {
        let group = self
            .registrar
            .register_group(&columns.header, &mut self.registry)?;
        self.states
            .resize(self.registry.contexts.len(), ContextState::default());
        if columns.header.is_synthetic {
            self.diagnostics.warnings.insert(Warning::UnnamedColumns);
        }
        Ok(*columns
            .group
            .insert((group, self.registry.groups[group].context)))
    }

    /// Returns the state of the context of `columns`. This registers their counters, so call it
    /// only for columns that have a row.
    #[inline]
    pub fn get_state(&mut self, columns: &mut Columns) -> Result<&mut ContextState> {
        let (_, context) = self.get_group(columns)?;
        Ok(&mut self.states[context])
    }

    /// Emits a gap in `scope`. Without `time_ns`, it begins at the scope's latest reading.
    pub fn emit_gap(
        &mut self,
        kind: SampleKind,
        scope: &str,
        time_ns: Option<u64>,
        reason: &str,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        let context = self.registrar.find_context(kind, scope);
        if let Some(context) = context {
            self.release_candidate(context, false, sink)?;
        }
        let latest_ns = context.and_then(|context| {
            self.states[context].is_in_gap = true;
            self.states[context].time_ns
        });
        let gap = Gap {
            time_ns: time_ns.or(latest_ns).unwrap_or(0),
            scope: &Scope::parse(scope),
            reason,
        };
        sink.handle_record(Record::Gap(gap), &self.registry)
    }

    /// Emits a suspend, unless it overlaps one that has been emitted.
    pub fn emit_suspend(&mut self, time: Range<u64>, sink: &mut impl RecordSink) -> Result<()> {
        match self.suspends.insert(time.clone()) {
            true => sink.handle_record(Record::Suspend(time), &self.registry),
            false => Ok(()),
        }
    }

    /// Notes that the context of `columns` has no reading for `time`. Its next reading decides
    /// whether that was a rotation of multiplexed groups, a suspend or lost data.
    #[cold]
    pub fn mark_silence(&mut self, columns: &Columns, time: Range<u64>) {
        if let Some((_, context)) = columns.group {
            let silence = &mut self.states[context].silence;
            *silence = Some((
                silence.map_or(time.start, |(start_ns, _)| start_ns),
                time.end,
            ));
        }
    }

    /// Like [`Self::mark_silence`], for a `time` in which rows are known to be missing.
    #[cold]
    pub fn mark_lost_data(&mut self, columns: &Columns, time: Range<u64>) {
        self.mark_silence(columns, time);
        if let Some((_, context)) = columns.group {
            self.states[context].has_missing_rows = true;
        }
    }

    /// Emits one row. `values` has one entry for each label of the header of `columns`.
    #[inline]
    pub fn emit_reading(
        &mut self,
        columns: &mut Columns,
        time: RowTime,
        values: &[Option<u64>],
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        let (group, context) = self.get_group(columns)?;
        let mut reading = Reading {
            group,
            end_ns: time.end_ns,
            time_enabled_ns: time.interval_ns,
            time_running_ns: time.running_ns,
            rotation_ns: 0,
            period_ns: columns.header.period_ns,
            values,
        };
        if !self.candidates.is_empty() {
            self.update_candidate(context, time, reading.period_ns, sink)?;
        }
        if self.infers_suspend
            && let Some(excess_ns) = find_excess_ns(time, reading.period_ns)
        {
            self.handle_long_interval(context, excess_ns, &mut reading, sink)?;
        }
        let is_multiplexed = columns.header.is_multiplexed();
        if self.states[context].silence.is_some() {
            reading.rotation_ns = self.resolve_silence(context, &reading, is_multiplexed, sink)?;
        }
        self.states[context] = ContextState {
            time_ns: Some(time.end_ns),
            was_multiplexed: is_multiplexed,
            ..ContextState::default()
        };
        match self.candidates.get_mut(&context) {
            Some(candidate) => candidate.defer_reading(&reading),
            None => sink.handle_record(Record::Reading(reading), &self.registry)?,
        }
        Ok(())
    }

    /// Handles a `reading` whose interval is `excess_ns` longer than its ticks explain.
    ///
    /// A reading that includes a suspend loses its interval, and so gives no rate: some counters
    /// run during suspend and others stop, and the time awake is known only to within the delay of
    /// a tick.
    #[cold]
    fn handle_long_interval(
        &mut self,
        context: ContextId,
        excess_ns: u64,
        reading: &mut Reading<'_>,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        let interval_ns = reading.time_enabled_ns.unwrap_or(excess_ns);
        let previous_ns = self.states[context].time_ns;
        let is_on_clock = match previous_ns.map(|it| reading.end_ns.saturating_sub(it)) {
            Some(distance_ns) if distance_ns.abs_diff(interval_ns) <= excess_ns / 2 => true,
            Some(distance_ns) if distance_ns < interval_ns => false,
            _ => self.has_boot_clock && interval_ns <= reading.end_ns,
        };
        if is_on_clock {
            let candidate = SuspendCandidate::new(reading, excess_ns);
            let time = candidate.get_time();
            if !candidate.is_certain() && self.suspends.get_overlap_ns(&time) == 0 {
                self.candidates.insert(context, candidate);
                return Ok(());
            }
            self.emit_suspend(time, sink)?;
        }
        reading.time_enabled_ns = None;
        Ok(())
    }

    /// Tests the suspend candidate of `context`, if it has one, against the `time` of its next row.
    #[cold]
    fn update_candidate(
        &mut self,
        context: ContextId,
        time: RowTime,
        period_ns: Option<u64>,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        if self.states[context].has_missing_rows {
            return self.release_candidate(context, false, sink);
        }
        let candidate = self.candidates.get_mut(&context);
        match candidate.and_then(|candidate| candidate.classify(time, period_ns)) {
            Some(is_suspend) => self.release_candidate(context, is_suspend, sink),
            None => Ok(()),
        }
    }

    /// Emits the readings that the suspend candidate of `context` has deferred, if it has any.
    #[cold]
    fn release_candidate(
        &mut self,
        context: ContextId,
        is_suspend: bool,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        let Entry::Occupied(entry) = self.candidates.entry(context) else {
            return Ok(());
        };
        if entry.get().has_no_readings() {
            return Ok(());
        }
        let candidate = entry.remove();
        if is_suspend {
            self.emit_suspend(candidate.get_time(), sink)?;
        }
        let includes_suspend = self.suspends.get_overlap_ns(&candidate.get_time()) > 0;
        let mut readings = candidate.get_readings(includes_suspend);
        readings
            .try_for_each(|reading| sink.handle_record(Record::Reading(reading), &self.registry))
    }

    /// Classifies the silence before `reading`, and emits it if it is lost data. Returns its
    /// length if it is a rotation, and otherwise 0.
    #[cold]
    fn resolve_silence(
        &mut self,
        context: ContextId,
        reading: &Reading<'_>,
        is_multiplexed: bool,
        sink: &mut impl RecordSink,
    ) -> Result<u64> {
        let state = self.states[context];
        let (start_ns, end_ns) = state.silence.unwrap_or_default();
        let time = start_ns..end_ns.max(start_ns);
        let suspend_ns = self.suspends.get_overlap_ns(&time);
        let awake_ns = time.end - time.start - suspend_ns;
        if !state.has_missing_rows {
            let is_rotation = is_multiplexed || state.was_multiplexed;
            if is_rotation && awake_ns <= MAX_ROTATION_NS {
                return Ok(if state.is_in_gap {
                    0
                } else {
                    time.end - time.start
                });
            }
            // The two ends of an inferred suspend are each uncertain by a period.
            if self.infers_suspend
                && suspend_ns > 0
                && awake_ns / 2 <= reading.period_ns.unwrap_or(0)
            {
                return Ok(0);
            }
        }
        self.release_candidate(context, false, sink)?;
        sink.handle_record(Record::LostData(LostData { context, time }), &self.registry)?;
        Ok(0)
    }

    /// Emits deferred readings, and the lost data that no reading follows. Every reader must call
    /// it at the end of the recording.
    pub fn finish(&mut self, sink: &mut impl RecordSink) -> Result<()> {
        for context in Vec::from_iter(self.candidates.keys().copied()) {
            self.release_candidate(context, false, sink)?;
        }
        for (context, state) in self.states.iter_mut().enumerate() {
            let (start_ns, end_ns) = state.silence.take().unwrap_or_default();
            let time = start_ns..end_ns.max(start_ns);
            if time.end - time.start - self.suspends.get_overlap_ns(&time) > MAX_SHUTDOWN_NS {
                sink.handle_record(Record::LostData(LostData { context, time }), &self.registry)?;
            }
        }
        Ok(())
    }
}
