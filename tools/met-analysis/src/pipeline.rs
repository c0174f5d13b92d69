// SPDX-License-Identifier: GPL-2.0

//! The one pass over records that every output shares.

use crate::{
    phases::{PhaseChange, PhaseSlice, PhaseTracker},
    rates::{RateEngine, StepBatch},
    tasks::{TaskChange, TaskTracker},
    time::SuspendLog,
};
use anyhow::Result;
use met_model::{
    Cause, ContextId, CounterRegistry, Gap, Group, GroupId, Marker, MarkerEvent, Reading, Record,
    RecordFilter, RecordSink, Scope, MAX_CPUS,
};
use std::{collections::BTreeMap, ops::Range};

/// The module's reason for the gap of a CPU that is offline.
const OFFLINE: &str = "offline";

/// A reading, with the time that it covers.
pub struct TimedReading<'a> {
    /// The ID of `group`.
    pub group_id: GroupId,
    /// The group that was read.
    pub group: &'a Group,
    /// The interval in which the counts happened. It can be empty if `running_ns` is `None`.
    pub time: Range<u64>,
    /// How long the group counted in that interval. `None` if that is unknown, as across a suspend.
    pub running_ns: Option<u64>,
    /// The time directly before `time` in which multiplexing had no group scheduled.
    pub rotation: Range<u64>,
    /// The sampling period, if there is one.
    pub period_ns: Option<u64>,
    /// A count for each counter of `group`, or `None` where the counter was not counting.
    pub values: &'a [Option<u64>],
}

impl TimedReading<'_> {
    /// Returns the events per second of the counter in `column`.
    #[inline]
    pub fn get_rate(&self, column: usize) -> Option<f64> {
        let running_ns = self.running_ns.filter(|&running_ns| running_ns > 0)?;
        Some(self.values[column]? as f64 * 1e9 / running_ns as f64)
    }
}

/// A time for which a scope's counts are unknown.
#[derive(Clone)]
pub struct Loss {
    /// The PMU or CPU.
    pub scope: Scope,
    /// From the end of the last complete reading to the start of the next one.
    pub time: Range<u64>,
    /// [`Cause::Gap`] or [`Cause::LostData`].
    pub cause: Cause,
    /// The module's reason for a gap. Empty for lost data.
    pub reason: String,
}

/// What the pipeline knows so far.
#[derive(Default)]
pub struct State {
    /// The names of phases.
    pub phases: PhaseTracker,
    /// The identities of tasks.
    pub tasks: TaskTracker,
    /// When the system was suspended.
    pub suspends: SuspendLog,
    /// From the start of the earliest reading to the end of the latest.
    pub span: Option<Range<u64>>,
    /// The gaps that have not ended. Each ends at `u64::MAX`.
    pub open_gaps: BTreeMap<Scope, Loss>,
}

/// A consumer of the pipeline's results.
#[allow(
    unused_variables,
    reason = "the default methods ignore their arguments"
)]
pub trait Sink {
    /// Whether it uses [`Self::handle_steps`]. If not, no steps are computed.
    const NEEDS_STEPS: bool = true;

    /// Returns the optional records that it needs now.
    fn get_filter(&self) -> RecordFilter {
        RecordFilter::default()
    }

    /// Consumes a reading. It comes after the phase and task changes in its interval.
    fn handle_reading(
        &mut self,
        reading: &TimedReading<'_>,
        registry: &CounterRegistry,
        state: &State,
    ) -> Result<()> {
        Ok(())
    }

    /// Consumes the rates of consecutive steps, after the readings that they come from.
    fn handle_steps(
        &mut self,
        steps: &StepBatch,
        registry: &CounterRegistry,
        state: &State,
    ) -> Result<()> {
        Ok(())
    }

    /// Consumes a gap or lost data, once its end is known.
    fn handle_loss(&mut self, loss: &Loss) -> Result<()> {
        Ok(())
    }

    /// Consumes the begin of a phase.
    fn handle_phase_begin(
        &mut self,
        slice: &PhaseSlice,
        registry: &CounterRegistry,
        state: &State,
    ) -> Result<()> {
        Ok(())
    }

    /// Consumes the end of a phase. Every slice that has begun gets one.
    fn handle_phase_end(&mut self, slice: &PhaseSlice, state: &State) -> Result<()> {
        Ok(())
    }

    /// Consumes a change of a CPU's task.
    fn handle_task_change(&mut self, change: &TaskChange, state: &State) -> Result<()> {
        Ok(())
    }

    /// Consumes every record other than a reading, after the results that it has caused.
    fn handle_record(
        &mut self,
        record: &Record<'_>,
        registry: &CounterRegistry,
        state: &State,
    ) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
struct ContextState {
    /// The end of the latest reading that had all its values.
    counted_until_ns: Option<u64>,
    /// The end of the latest reading, unless a loss has followed it.
    previous_end_ns: Option<u64>,
    is_in_gap: bool,
}

/// Turns records into timed readings, rates, phases and tasks, for files and live data alike.
pub struct Pipeline<S> {
    /// The consumer of the results.
    pub sink: S,
    /// What is known so far.
    pub state: State,
    rates: RateEngine,
    contexts: Vec<ContextState>,
}

impl<S: Sink> Pipeline<S> {
    /// Makes a pipeline that has seen no record.
    pub fn new(sink: S) -> Self {
        Self {
            sink,
            state: State::default(),
            rates: RateEngine::default(),
            contexts: Vec::new(),
        }
    }

    /// Passes on the steps that end by `now_ns`. All readings until then must have arrived.
    pub fn flush(&mut self, now_ns: u64, registry: &CounterRegistry) -> Result<()> {
        self.rates
            .close_step_before(self.state.suspends.get_awake_ns(&(0..now_ns)));
        self.emit_steps(registry)
    }

    /// Ends the steps, gaps, phases and task slices that are still open.
    pub fn finish(&mut self, registry: &CounterRegistry) -> Result<()> {
        let end_ns = self.state.span.as_ref().map_or(0, |span| span.end);
        for slice in self.state.phases.finish(end_ns) {
            self.sink.handle_phase_end(&slice, &self.state)?;
        }
        for change in self.state.tasks.finish(end_ns) {
            self.sink.handle_task_change(&change, &self.state)?;
        }
        for (_, mut loss) in std::mem::take(&mut self.state.open_gaps) {
            loss.time.end = end_ns.max(loss.time.start);
            self.sink.handle_loss(&loss)?;
        }
        self.rates.finish();
        self.emit_steps(registry)
    }

    fn emit_steps(&mut self, registry: &CounterRegistry) -> Result<()> {
        let counting = self.contexts.iter().filter(|context| !context.is_in_gap);
        let ends = counting.filter_map(|context| context.counted_until_ns);
        let steps = self.rates.complete_batch(ends.min().unwrap_or(0));
        self.sink.handle_steps(steps, registry, &self.state)?;
        self.rates.clear_batch();
        Ok(())
    }

    #[cold]
    fn add_contexts(&mut self, registry: &CounterRegistry) {
        for context in &registry.contexts[self.contexts.len()..] {
            self.contexts.push(ContextState {
                is_in_gap: self.state.open_gaps.contains_key(&context.scope),
                ..ContextState::default()
            });
        }
    }

    #[inline]
    fn handle_reading(&mut self, reading: &Reading<'_>, registry: &CounterRegistry) -> Result<()> {
        let group = &registry.groups[reading.group];
        if group.context >= self.contexts.len() {
            self.add_contexts(registry);
        }
        let (start_ns, end_ns) = (reading.start_ns(), reading.end_ns);
        let span = self.state.span.get_or_insert(start_ns..end_ns);
        *span = span.start.min(start_ns)..span.end.max(end_ns);

        let context = &mut self.contexts[group.context];
        let previous_end_ns = context.previous_end_ns.replace(end_ns);
        let (time, running_ns) = match reading.time_enabled_ns {
            Some(enabled_ns) => {
                // Some counters stop in suspend and others keep counting, so such a reading has no rate.
                let is_awake =
                    self.state.suspends.get_awake_ns(&(start_ns..end_ns)) == end_ns - start_ns;
                let running_ns = reading
                    .time_running_ns
                    .map_or(enabled_ns, |it| it.min(enabled_ns));
                (start_ns..end_ns, is_awake.then_some(running_ns))
            }
            None => (
                previous_end_ns.map_or(end_ns, |it| it.min(end_ns))..end_ns,
                None,
            ),
        };
        if reading.values.iter().all(Option::is_some) {
            context.counted_until_ns = Some(end_ns);
            if context.is_in_gap {
                self.end_gap(group.context, start_ns, registry)?;
            }
        }

        let timed = TimedReading {
            group_id: reading.group,
            group,
            rotation: time.start.saturating_sub(reading.rotation_ns)..time.start,
            time,
            running_ns,
            period_ns: reading.period_ns,
            values: reading.values,
        };
        self.sink.handle_reading(&timed, registry, &self.state)?;
        if S::NEEDS_STEPS
            && self.rates.add_reading(
                &timed,
                self.state.suspends.get_awake_ns(&(0..end_ns)),
                registry,
            )
        {
            self.emit_steps(registry)?;
        }
        Ok(())
    }

    fn set_gap_state(
        &mut self,
        scope: &Scope,
        is_in_gap: bool,
        registry: &CounterRegistry,
    ) -> Vec<ContextId> {
        self.add_contexts(registry);
        let is_in_scope = |&id: &ContextId| registry.contexts[id].scope == *scope;
        let ids: Vec<_> = (0..self.contexts.len()).filter(is_in_scope).collect();
        ids.iter()
            .for_each(|&id| self.contexts[id].is_in_gap = is_in_gap);
        ids
    }

    fn set_offline(&mut self, scope: &Scope, time_ns: u64, is_offline: bool) -> Result<()> {
        let cpu = scope.cpu().filter(|&cpu| cpu < MAX_CPUS);
        match cpu.and_then(|cpu| self.state.tasks.set_offline(cpu, time_ns, is_offline)) {
            Some(change) => self.sink.handle_task_change(&change, &self.state),
            None => Ok(()),
        }
    }

    fn begin_gap(&mut self, gap: &Gap<'_>, registry: &CounterRegistry) -> Result<()> {
        let mut start_ns = gap.time_ns;
        for id in self.set_gap_state(gap.scope, true, registry) {
            let context = &mut self.contexts[id];
            context.previous_end_ns = None;
            start_ns = start_ns.min(context.counted_until_ns.unwrap_or(u64::MAX));
            self.rates.interrupt_context(id, start_ns);
        }
        let loss = self
            .state
            .open_gaps
            .entry(gap.scope.clone())
            .or_insert(Loss {
                scope: gap.scope.clone(),
                time: start_ns..u64::MAX,
                cause: Cause::Gap,
                reason: String::new(),
            });
        let was_offline = std::mem::replace(&mut loss.reason, gap.reason.into()) == OFFLINE;
        if was_offline != (gap.reason == OFFLINE) {
            self.set_offline(gap.scope, gap.time_ns, !was_offline)?;
        }
        Ok(())
    }

    #[cold]
    fn end_gap(
        &mut self,
        context: ContextId,
        end_ns: u64,
        registry: &CounterRegistry,
    ) -> Result<()> {
        let scope = &registry.contexts[context].scope;
        self.set_gap_state(scope, false, registry);
        let Some(mut loss) = self.state.open_gaps.remove(scope) else {
            return Ok(());
        };
        loss.time.end = end_ns.max(loss.time.start);
        if loss.reason == OFFLINE {
            self.set_offline(scope, end_ns, false)?;
        }
        self.sink.handle_loss(&loss)
    }

    fn handle_marker(&mut self, marker: &Marker<'_>, registry: &CounterRegistry) -> Result<()> {
        let change = self
            .state
            .phases
            .handle_marker(marker, MarkerEvent::parse(marker));
        match change {
            Some(PhaseChange::Begin(slice)) => {
                self.sink.handle_phase_begin(&slice, registry, &self.state)
            }
            Some(PhaseChange::End(slice)) => self.sink.handle_phase_end(&slice, &self.state),
            None => Ok(()),
        }
    }

    fn handle_event(&mut self, record: &Record<'_>, registry: &CounterRegistry) -> Result<()> {
        match record {
            Record::Gap(gap) => self.begin_gap(gap, registry)?,
            Record::LostData(lost) => {
                self.add_contexts(registry);
                self.contexts[lost.context].previous_end_ns = None;
                self.rates.interrupt_context(lost.context, lost.time.start);
                self.sink.handle_loss(&Loss {
                    scope: registry.contexts[lost.context].scope.clone(),
                    time: lost.time.start..lost.time.end.max(lost.time.start),
                    cause: Cause::LostData,
                    reason: String::new(),
                })?;
            }
            Record::Suspend(time) => self.state.suspends.add(time.clone()),
            Record::Marker(marker) => self.handle_marker(marker, registry)?,
            Record::SchedSwitch(switch) if switch.cpu < MAX_CPUS => {
                let change = self.state.tasks.handle_switch(switch);
                self.sink.handle_task_change(&change, &self.state)?;
            }
            Record::TaskEvent(event) if event.cpu < MAX_CPUS => {
                if let Some(change) = self.state.tasks.handle_task_event(event) {
                    self.sink.handle_task_change(&change, &self.state)?;
                }
            }
            _ => {}
        }
        self.sink.handle_record(record, registry, &self.state)
    }
}

impl<S: Sink> RecordSink for Pipeline<S> {
    #[inline]
    fn get_filter(&self) -> RecordFilter {
        self.sink.get_filter()
    }

    #[inline]
    fn handle_record(&mut self, record: Record<'_>, registry: &CounterRegistry) -> Result<()> {
        match &record {
            Record::Reading(reading) => self.handle_reading(reading, registry),
            _ => self.handle_event(&record, registry),
        }
    }
}
