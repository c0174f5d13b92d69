// SPDX-License-Identifier: GPL-2.0

//! A recording into a file.
//!
//! A worker thread writes the rounds, so a slow output never delays [`Session::stop`].

mod history;
mod output;
#[cfg(test)]
mod tests;
mod tracefs;
mod worker;
mod writer;

pub use writer::WriteSummary;

use crate::{
    backend::{Backend, ModuleBackend, SamplingOptions},
    resolve::resolve_events,
    rounds::{Round, RoundReader},
    setup::configure_backend,
};
use anyhow::{anyhow, ensure, Context, Result};
use met_metrics::Request;
use met_model::{Counter, CounterRegistry, ExitStatus, Metadata, RecordSink};
use met_trace::binary::{list_expected_counters, Decoder, Frame};
use output::Output;
use std::{
    panic::{catch_unwind, AssertUnwindSafe},
    path::PathBuf,
    sync::{
        mpsc::{self, Sender},
        Arc, OnceLock,
    },
    thread::{self, JoinHandle},
    time::Duration,
};
use tracefs::{TraceInstance, TracingOnGuard};
use worker::{ConditionEvaluator, Message, Worker};

/// What to record, and where.
#[derive(Clone, Default)]
pub struct SessionConfig {
    /// Lists of events in perf's syntax.
    pub event_lists: Vec<String>,
    /// The CPUs for core events. `None` selects all that are not isolated.
    pub cpus: Option<String>,
    /// The sampling rate.
    pub rate_hz: u32,
    /// Whether to record context switches, with core events read at each.
    pub has_sched: bool,
    /// `SYSTEM:EVENT` patterns of further tracepoints to record.
    pub tracepoints: Vec<String>,
    /// The name in the stop condition, which can opt in to a DSU.
    pub condition_name: Option<String>,
    /// How long the recording continues after the stop condition holds.
    pub stop_delay: Duration,
    /// If given, only this much of the end of the recording is written.
    pub last: Option<Duration>,
    /// The command that the caller runs, for the metadata.
    pub command: Vec<String>,
    /// The file to write, or `-` for standard output.
    pub output_path: PathBuf,
}

impl SessionConfig {
    fn get_sampling_options(&self) -> SamplingOptions {
        SamplingOptions {
            rate_hz: self.rate_hz,
            has_sched: self.has_sched,
        }
    }
}

/// A condition on the records that ends a recording.
pub trait StopCondition: RecordSink + Send + 'static {
    /// Returns when the condition first held and for which name, given all records up to `now_ns`.
    fn poll(&mut self, now_ns: u64, registry: &CounterRegistry) -> Result<Option<(u64, String)>>;
}

/// What the worker thread of a [`Session`] reports.
pub enum SessionEvent {
    /// A message for the user.
    Warning(String),
    /// The stop condition holds. The caller should call [`Session::stop`] at `deadline_ns`.
    ConditionMet {
        /// The counter or metric that it holds for.
        name: String,
        /// When it first held, on the boot clock.
        time_ns: u64,
        /// That time plus [`SessionConfig::stop_delay`].
        deadline_ns: u64,
    },
    /// The file is complete, but for the exit status of a command that is still running.
    Written(WriteSummary),
    /// The thread is about to exit. This is the last event, and carries any write error.
    Finished(Result<()>),
}

/// What a session and its worker share.
struct Sources {
    backend: Box<dyn Backend>,
    tracepoints: Option<TraceInstance>,
    _tracing_on: Option<TracingOnGuard>,
    /// When the session began to stop. Stopping can take several RCU grace periods after that.
    stop_time_ns: OnceLock<u64>,
}

/// A recording whose events are selected and whose output is writable, but not modified yet.
pub struct SessionSetup {
    config: SessionConfig,
    metadata: Metadata,
    output: Output,
    sources: Sources,
    /// `Some` once the counters have started.
    started: Option<(RoundReader, Round)>,
}

impl SessionSetup {
    /// Selects the events of `config` and of the metrics in `request`. Fails if they cannot be
    /// counted, or if the recording would exceed a reader's limits.
    pub fn new(
        config: SessionConfig,
        request: &Request,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let backend = Box::new(ModuleBackend::open()?);
        let (cpus, condition_name) = (config.cpus.as_deref(), config.condition_name.as_deref());
        let selections = resolve_events(&config.event_lists, request, condition_name, warnings)?;
        ensure!(
            cpus.is_none() || selections.iter().any(|selection| selection.pmu.is_core()),
            "--cpu is for core events, and there are none"
        );
        let options = config.get_sampling_options();
        let metadata = configure_backend(&*backend, &selections, cpus, request, options, warnings)?;
        Self::with_backend(config, backend, metadata)
    }

    fn with_backend(
        config: SessionConfig,
        backend: Box<dyn Backend>,
        metadata: Metadata,
    ) -> Result<Self> {
        let path = &config.output_path;
        Ok(Self {
            output: Output::prepare(path)
                .with_context(|| format!("cannot write {}", path.display()))?,
            metadata: Metadata {
                command: config.command.clone(),
                ..metadata
            },
            sources: Sources {
                backend,
                tracepoints: None,
                _tracing_on: None,
                stop_time_ns: OnceLock::new(),
            },
            started: None,
            config,
        })
    }

    /// Starts the counters, markers and tracepoints.
    pub fn start_counters(&mut self, warnings: &mut Vec<String>) -> Result<()> {
        tracefs::remove_orphaned_instances();
        if self.sources.backend.enable_markers() {
            self.sources._tracing_on = TracingOnGuard::acquire(warnings);
        }
        if !self.config.tracepoints.is_empty() {
            self.sources.tracepoints = Some(TraceInstance::start(&self.config.tracepoints)?);
        }
        self.start_backend()
    }

    fn start_backend(&mut self) -> Result<()> {
        let backend = &*self.sources.backend;
        let mut reader = RoundReader::new(backend)?;
        backend.start(self.config.get_sampling_options())?;
        let first_round = reader.read_round(backend)?;
        self.started = Some((reader, first_round));
        Ok(())
    }

    /// Returns the description of the recording.
    pub fn get_metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// Returns the recording's counters, including those that multiplexing has not scheduled yet.
    /// Fails before [`Self::start_counters`].
    pub fn list_expected_counters(&self) -> Result<Vec<Counter>> {
        let (_, first_round) = self.started.as_ref().context(NOT_STARTED)?;
        list_expected_counters(&first_round.blocks.bytes, &self.metadata)
    }

    /// Replaces the output file, and starts the thread that writes to it and calls `listener`.
    /// Fails before [`Self::start_counters`].
    pub fn spawn_writer(
        self,
        condition: Option<impl StopCondition>,
        listener: impl Fn(SessionEvent) + Send + Sync + 'static,
    ) -> Result<Session> {
        let (reader, first_round) = self.started.context(NOT_STARTED)?;
        let mut evaluator = condition.map(|condition| ConditionEvaluator {
            condition,
            decoder: Decoder::default(),
            delay: self.config.stop_delay,
        });
        if let Some(ConditionEvaluator {
            condition, decoder, ..
        }) = &mut evaluator
        {
            decoder.decode_frame(&Frame::from_metadata(&self.metadata)?, condition)?;
        }
        let (sources, listener) = (Arc::new(self.sources), Arc::new(listener));
        let (sender, messages) = mpsc::channel();
        let worker = Worker {
            sources: sources.clone(),
            reader,
            evaluator,
            messages,
            listener: listener.clone(),
            last: self.config.last,
        };
        let thread = thread::Builder::new().spawn(move || {
            let run = AssertUnwindSafe(|| worker.run(self.output, self.metadata, first_round));
            let result =
                catch_unwind(run).unwrap_or_else(|_| Err(anyhow!("the writer thread panicked")));
            listener(SessionEvent::Finished(result));
        })?;
        Ok(Session {
            sources,
            worker: Some((thread, sender)),
            is_stopped: false,
        })
    }
}

const NOT_STARTED: &str = "the session's counters have not been started";

/// A running recording. Dropping it stops the counters, completes the file and joins its threads.
pub struct Session {
    sources: Arc<Sources>,
    worker: Option<(JoinHandle<()>, Sender<Message>)>,
    is_stopped: bool,
}

impl Session {
    /// Returns the time on the recording's clock.
    pub fn read_time_ns(&self) -> Result<u64> {
        Ok(self.sources.backend.read_clock()?.boot_ns)
    }

    /// Returns whether [`Self::stop`] has been called.
    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    fn send_message(&self, message: Message) {
        if let Some((_, sender)) = &self.worker {
            // The worker has exited already if its output has failed.
            let _ = sender.send(message);
        }
    }

    /// Records how the command ended, before or after [`Self::stop`]. A session with a command
    /// does not report [`SessionEvent::Finished`] without it, unless its output fails.
    pub fn set_exit_status(&self, status: ExitStatus) {
        self.send_message(Message::CommandExit(status));
    }

    /// Takes the last samples, without waiting for the output. Further calls do nothing.
    pub fn stop(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_stopped, true) {
            return Ok(());
        }
        if let Ok(time_ns) = self.read_time_ns() {
            let _ = self.sources.stop_time_ns.set(time_ns);
        }
        let result = self.sources.backend.stop();
        let result = result.and(
            self.sources
                .tracepoints
                .as_ref()
                .map_or(Ok(()), TraceInstance::stop),
        );
        self.send_message(Message::Stopped);
        result
    }

    fn join_worker(&mut self) {
        // After an error the worker still writes what it can read.
        let _ = self.stop();
        if let Some((thread, sender)) = self.worker.take() {
            drop(sender);
            let _ = thread.join();
        }
    }

    /// Does what dropping does, and reports a tracefs instance that it could not remove.
    pub fn close(mut self, warnings: &mut Vec<String>) {
        self.join_worker();
        let instance =
            Arc::get_mut(&mut self.sources).and_then(|sources| sources.tracepoints.as_mut());
        if let Some(Err(error)) = instance.map(TraceInstance::remove) {
            warnings.push(format!("{error:#}"));
        }
    }

    /// Stops without joining the worker, for a process that must exit while its output is blocked.
    pub fn detach(mut self) {
        let _ = self.stop();
        self.worker = None;
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.join_worker();
    }
}
