// SPDX-License-Identifier: GPL-2.0

//! Writes a recording in Perfetto's protobuf trace format.
//!
//! Counters, metrics, phases and tracepoints are track events. Context switches, wake-ups and CPU
//! frequencies are ftrace events, from which Perfetto builds its CPU and thread state tracks.

mod counters;
mod markers;
mod packets;
mod sched;
mod schema;
mod series;
mod threads;
mod wire;

use anyhow::Result;
use counters::CounterTracks;
use markers::MarkerTracks;
use met_analysis::{Loss, PhaseSlice, Sink, State, StepBatch, Summary, TaskChange, TimedReading};
use met_model::{
    to_printable, CounterRegistry, Marker, MarkerEvent, Record, RecordFilter, SchedSwitch,
    TaskEventKind, Tracepoint, MAX_CPUS,
};
use met_trace::Recording;
use packets::{PacketWriter, Track, TrackKind, TrackUuid};
use sched::SchedTracks;
use std::{collections::HashMap, io::Write, ops::Range};
use threads::Threads;

struct TraceSink<'a> {
    out: &'a mut dyn Write,
    summary: &'a Summary,
    writer: PacketWriter,
    counters: CounterTracks<'a>,
    threads: Threads,
    sched: SchedTracks,
    markers: MarkerTracks,
    /// The parent of the tracepoints' tracks, and the track of each CPU.
    tracepoint_group: Option<TrackUuid>,
    tracepoint_tracks: HashMap<u32, TrackUuid>,
    /// The pipeline passes these before the record that caused them, which has further details.
    pending_change: Option<TaskChange>,
    pending_phase: Option<PhaseSlice>,
}

impl TraceSink<'_> {
    /// Must precede a change of state at `time_ns`. The first one after the window's start writes
    /// the state at that start.
    #[inline]
    fn advance_to(&mut self, time_ns: u64, state: &State) {
        if !self.threads.is_writing && time_ns > self.writer.window.start {
            self.threads.is_writing = true;
            self.sched.begin_window(&mut self.writer, &mut self.threads);
            self.markers
                .begin_window(&mut self.writer, &mut self.threads, &state.phases);
        }
    }

    /// Must precede an instant at `time_ns`. Returns whether the window includes it.
    fn advance_to_instant(&mut self, time_ns: u64, state: &State) -> bool {
        self.advance_to(time_ns.saturating_add(1), state);
        self.writer.clamp_time(time_ns) == time_ns
    }

    #[inline]
    fn write_pending_change(&mut self, switch: Option<&SchedSwitch<'_>>, state: &State) {
        if let Some(change) = self.pending_change.take() {
            self.advance_to(change.time_ns, state);
            let output = (&mut self.writer, &mut self.threads);
            self.sched
                .add_change(output, self.summary, &state.tasks, &change, switch);
        }
    }

    fn write_marker(&mut self, marker: &Marker<'_>, state: &State) {
        let (time_ns, event) = (marker.time_ns, MarkerEvent::parse(marker));
        let is_instant =
            matches!(event, MarkerEvent::Instant(_)) && self.advance_to_instant(time_ns, state);
        self.advance_to(time_ns, state);
        let (writer, threads) = (&mut self.writer, &mut self.threads);
        threads.update(
            writer,
            time_ns,
            marker.cpu.min(MAX_CPUS - 1),
            marker.task,
            None,
        );
        if let Some(slice) = self.pending_phase.take() {
            self.markers
                .begin_phase(writer, threads, slice, &state.phases);
        }
        match event {
            MarkerEvent::Counter { pid, name, value } => {
                self.markers
                    .add_counter_value(writer, threads, time_ns, (pid, name), value);
            }
            MarkerEvent::Instant(name) if is_instant => {
                let track = threads.get_thread_track(writer, time_ns, marker.task.tid, None);
                writer.add_instant(time_ns, track, &to_printable(name), &[]);
            }
            _ => {}
        }
    }

    fn write_tracepoint(&mut self, tracepoint: &Tracepoint<'_>) {
        let (writer, cpu) = (&mut self.writer, tracepoint.cpu);
        let group = Track {
            name: "Tracepoints",
            kind: TrackKind::Group,
            ..Track::default()
        };
        let parent = Some(
            *self
                .tracepoint_group
                .get_or_insert_with(|| writer.add_track(0, group)),
        );
        let track = *self.tracepoint_tracks.entry(cpu).or_insert_with(|| {
            writer.add_track(
                0,
                Track {
                    name: &format!("cpu{cpu}"),
                    parent,
                    rank: cpu,
                    ..Track::default()
                },
            )
        });
        let task = format!(
            "{}-{}",
            to_printable(tracepoint.task.name),
            tracepoint.task.tid
        );
        let arguments = [("text", &*to_printable(tracepoint.text)), ("task", &task)];
        writer.add_instant(
            tracepoint.time_ns,
            track,
            &to_printable(tracepoint.name),
            &arguments,
        );
    }

    fn write_suspends(&mut self) {
        let (writer, mut uuid) = (&mut self.writer, None);
        for time in self.summary.suspends.list_overlaps(writer.window.clone()) {
            let track = Track {
                name: "Suspend",
                ..Track::default()
            };
            let uuid = *uuid.get_or_insert_with(|| writer.add_track(0, track));
            writer.begin_slice(time.start, uuid, "suspend", &[]);
            writer.end_slice(time.end, uuid);
        }
    }
}

impl Sink for TraceSink<'_> {
    fn get_filter(&self) -> RecordFilter {
        RecordFilter {
            tasks: true,
            tracepoints: true,
        }
    }

    #[inline]
    fn handle_reading(
        &mut self,
        reading: &TimedReading<'_>,
        _: &CounterRegistry,
        state: &State,
    ) -> Result<()> {
        self.write_pending_change(None, state);
        self.counters.add_reading(&mut self.writer, reading);
        Ok(self.writer.flush_if_full(self.out)?)
    }

    fn handle_steps(&mut self, steps: &StepBatch, _: &CounterRegistry, _: &State) -> Result<()> {
        self.counters.add_steps(&mut self.writer, steps);
        Ok(self.writer.flush_if_full(self.out)?)
    }

    fn handle_loss(&mut self, loss: &Loss) -> Result<()> {
        self.counters.add_loss(loss);
        Ok(())
    }

    fn handle_phase_begin(
        &mut self,
        slice: &PhaseSlice,
        _: &CounterRegistry,
        _: &State,
    ) -> Result<()> {
        self.pending_phase = Some(slice.clone());
        Ok(())
    }

    fn handle_phase_end(&mut self, slice: &PhaseSlice, state: &State) -> Result<()> {
        self.advance_to(slice.time.end, state);
        self.markers
            .end_phase(&mut self.writer, self.threads.is_writing, slice);
        Ok(())
    }

    fn handle_task_change(&mut self, change: &TaskChange, state: &State) -> Result<()> {
        self.write_pending_change(None, state);
        self.pending_change = Some(TaskChange {
            ended: change.ended.clone(),
            ..*change
        });
        Ok(())
    }

    fn handle_record(
        &mut self,
        record: &Record<'_>,
        _: &CounterRegistry,
        state: &State,
    ) -> Result<()> {
        let switch = match record {
            Record::SchedSwitch(switch) => Some(switch),
            _ => None,
        };
        self.write_pending_change(switch, state);
        match record {
            Record::Marker(marker) => self.write_marker(marker, state),
            Record::TaskEvent(event)
                if event.kind == TaskEventKind::Fork && event.cpu < MAX_CPUS =>
            {
                self.advance_to(event.time_ns, state);
                let id = state.tasks.find_task(event.task.tid);
                self.threads
                    .update(&mut self.writer, event.time_ns, event.cpu, event.task, id);
            }
            Record::SchedWaking(waking)
                if waking.cpu < MAX_CPUS && self.advance_to_instant(waking.time_ns, state) =>
            {
                SchedTracks::add_waking(&mut self.writer, &mut self.threads, waking);
            }
            Record::CpuFrequency(frequency) => {
                self.advance_to(frequency.time_ns, state);
                self.sched
                    .add_frequency(&mut self.writer, self.threads.is_writing, frequency);
            }
            Record::Tracepoint(event)
                if event.cpu < MAX_CPUS && self.advance_to_instant(event.time_ns, state) =>
            {
                self.write_tracepoint(event);
            }
            _ => {}
        }
        Ok(self.writer.flush_if_full(self.out)?)
    }
}

/// Returns the time to export. Without `--from` and `--to`, it includes the events before the first
/// reading and after the last.
fn compute_window(summary: &Summary) -> Range<u64> {
    let (window, span) = (&summary.window, &summary.span);
    let recording_start_ns = summary
        .metadata
        .as_ref()
        .map_or(0, |it| it.from_ns.min(span.start));
    let start_ns = if window.start > span.start {
        window.start
    } else {
        recording_start_ns
    };
    start_ns..if window.end < span.end {
        window.end
    } else {
        u64::MAX
    }
}

/// Writes the window of `summary`, which summarizes `recording`, to `out` as a Perfetto trace.
pub fn write_trace(out: &mut dyn Write, recording: &Recording, summary: &Summary) -> Result<()> {
    let mut writer = PacketWriter::new(compute_window(summary));
    let sink = TraceSink {
        out,
        summary,
        counters: CounterTracks::new(&mut writer, summary),
        writer,
        threads: Threads::default(),
        sched: SchedTracks::default(),
        markers: MarkerTracks::default(),
        tracepoint_group: None,
        tracepoint_tracks: HashMap::new(),
        pending_change: None,
        pending_phase: None,
    };
    let pipeline = summary.replay(recording, sink)?;
    let (mut sink, state) = (pipeline.sink, pipeline.state);
    sink.write_pending_change(None, &state);
    sink.advance_to(u64::MAX, &state);
    sink.counters.finish(&mut sink.writer);
    sink.write_suspends();
    Ok(sink.writer.flush(sink.out)?)
}
