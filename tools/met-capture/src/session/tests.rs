// SPDX-License-Identifier: GPL-2.0

//! Sessions on the fake back end.

use super::*;
use crate::{
    backend::fake::{FakeBackend, Script, MILLISECOND_NS},
    setup::check_limits,
    LiveSession,
};
use met_model::{
    abi::record::{kind, task_event},
    to_printable, CpuInfo, Record, RecordFilter, Warning, MAX_COUNTERS, MAX_CPUS,
};
use std::{fs::File, path::Path, sync::mpsc::Receiver, time::Instant};
use tempfile::TempDir;

const TIMEOUT: Duration = Duration::from_secs(20);

/// Keeps a line for each record, with times in ms. As a condition, it holds at a count over 1000.
#[derive(Default)]
struct RecordLog {
    lines: Vec<String>,
    spike_ns: Option<u64>,
}

impl RecordSink for RecordLog {
    fn get_filter(&self) -> RecordFilter {
        RecordFilter {
            tasks: true,
            tracepoints: true,
        }
    }

    fn handle_record(&mut self, record: Record<'_>, _: &CounterRegistry) -> Result<()> {
        let to_ms = |time_ns| time_ns / MILLISECOND_NS;
        self.lines.push(match record {
            Record::Metadata(_) => "metadata".into(),
            Record::Reading(reading) => {
                if reading.values[0] > Some(1000) {
                    self.spike_ns.get_or_insert(reading.end_ns);
                }
                format!("reading {}", to_ms(reading.end_ns))
            }
            Record::Suspend(time) => format!("suspend {}..{}", to_ms(time.start), to_ms(time.end)),
            Record::Marker(marker) => {
                format!("{} {}", to_printable(marker.text), to_ms(marker.time_ns))
            }
            Record::SchedSwitch(switch) => format!("switch to {}", to_printable(switch.next.name)),
            Record::TaskEvent(event) => {
                format!("{:?} {}", event.kind, to_printable(event.task.name))
            }
            Record::CommandExit(status) => format!("{status:?}"),
            _ => "other".into(),
        });
        Ok(())
    }
}

impl StopCondition for RecordLog {
    fn poll(&mut self, _: u64, _: &CounterRegistry) -> Result<Option<(u64, String)>> {
        Ok(self.spike_ns.map(|time_ns| (time_ns, "cycles".into())))
    }
}

fn make_metadata() -> Metadata {
    Metadata {
        version: Metadata::VERSION,
        ..Metadata::default()
    }
}

fn make_config(directory: &TempDir) -> SessionConfig {
    SessionConfig {
        command: vec!["work".into()],
        output_path: directory.path().join("recording"),
        ..SessionConfig::default()
    }
}

/// Starts a session, and waits until it has read all rounds of `backend`.
fn start_session(
    config: &SessionConfig,
    backend: &FakeBackend,
    condition: Option<RecordLog>,
) -> (Session, Receiver<SessionEvent>) {
    let mut setup =
        SessionSetup::with_backend(config.clone(), Box::new(backend.clone()), make_metadata())
            .unwrap();
    setup.start_backend().unwrap();
    let (sender, events) = mpsc::channel();
    let session = setup
        .spawn_writer(condition, move |event| _ = sender.send(event))
        .unwrap();
    let start = Instant::now();
    while backend.has_unread_rounds() {
        assert!(start.elapsed() < TIMEOUT, "the worker has stopped reading");
        thread::sleep(Duration::from_millis(1));
    }
    (session, events)
}

/// Returns the lines of a complete file, after that of its metadata.
fn read_recording(path: &Path) -> Vec<String> {
    let mut log = RecordLog::default();
    let (_, diagnostics) = met_trace::binary::read(File::open(path).unwrap(), &mut log).unwrap();
    assert!(!diagnostics.warnings.contains(&Warning::Truncated));
    log.lines.split_off(1)
}

fn record_script(script: &Script, last_ms: Option<u64>) -> Vec<String> {
    let directory = TempDir::new().unwrap();
    let config = SessionConfig {
        last: last_ms.map(Duration::from_millis),
        ..make_config(&directory)
    };
    drop(start_session(&config, &script.backend, None));
    assert!(script.backend.is_stopped());
    read_recording(&config.output_path)
}

fn make_one_sample_script() -> Script {
    let mut script = Script::default();
    script.add_sample(0, 10, 10, 1);
    script.end_round(15);
    script
}

#[test]
fn the_exit_status_is_written_whether_the_command_or_the_recording_ends_first() {
    for is_stopped_first in [false, true] {
        let directory = TempDir::new().unwrap();
        let config = make_config(&directory);
        let (mut session, events) = start_session(&config, &make_one_sample_script().backend, None);
        if !is_stopped_first {
            session.set_exit_status(ExitStatus::Signal(11));
        }
        session.stop().unwrap();
        let event = events.recv_timeout(TIMEOUT).unwrap();
        assert!(matches!(event, SessionEvent::Written(summary) if summary.stats.samples == 1));
        if is_stopped_first {
            assert_eq!(read_recording(&config.output_path), ["reading 10"]);
            session.set_exit_status(ExitStatus::Signal(11));
        }
        assert!(matches!(
            events.recv_timeout(TIMEOUT),
            Ok(SessionEvent::Finished(Ok(())))
        ));
        assert_eq!(
            read_recording(&config.output_path),
            ["reading 10", "Signal(11)"]
        );
    }
}

#[test]
fn a_failed_output_finishes_without_waiting_for_the_command() {
    let config = SessionConfig {
        command: vec!["work".into()],
        output_path: "/dev/full".into(),
        ..SessionConfig::default()
    };
    let (session, events) = start_session(&config, &make_one_sample_script().backend, None);
    assert!(matches!(
        events.recv_timeout(TIMEOUT),
        Ok(SessionEvent::Finished(Err(_)))
    ));
    session.set_exit_status(ExitStatus::Code(0));
    session.close(&mut Vec::new());
}

#[test]
fn a_suspend_is_in_the_longest_interval_without_records_and_precedes_its_reading() {
    let mut script = make_one_sample_script();
    script.add_sample(0, 20, 10, 1);
    script.add_marker(1, 24, 7, "last");
    script.add_suspend(3000);
    script.add_sample(0, 3030, 3010, 1);
    script.end_round(3035);
    let expected = [
        "reading 10",
        "reading 20",
        "last 24",
        "suspend 24..3024",
        "reading 3030",
    ];
    assert_eq!(record_script(&script, None), expected);
}

#[test]
fn two_suspends_in_one_round_are_both_found() {
    let mut script = make_one_sample_script();
    script.add_sample(0, 20, 10, 1);
    script.add_sample(0, 1030, 1010, 1);
    script.add_sample(0, 3040, 2010, 1);
    script.add_suspend(3000);
    script.end_round(3045);
    let mut lines = record_script(&script, None);
    lines.retain(|line| line.starts_with("suspend"));
    // Each length is uncertain by the sampling period.
    assert_eq!(lines, ["suspend 20..1010", "suspend 1030..3040"]);
}

#[test]
fn last_keeps_open_phases_and_running_tasks_from_dropped_rounds() {
    let mut script = Script::default();
    script.add_record(2, kind::TASK, 1, &[task_event::RUNNING, 9, 9], "pinned");
    script.add_marker(0, 2, 7, "B|1|outer");
    script.add_marker(0, 3, 7, "B|1|closed");
    script.add_marker(1, 4, 7, "E|1");
    script.add_marker(1, 5, 8, "S|1|async|3");
    for (time_ms, names) in [(6, "a\0b"), (7, "b\0c")] {
        script.add_record(1, kind::SWITCH, time_ms, &[5, 120, 6, 120, 83, 5, 6], names);
    }
    // CPU 1 is read later than CPU 0, so this end marker is in the round before its begin marker.
    script.add_marker(1, 12, 7, "E|1");
    script.end_round(10);
    script.add_marker(0, 11, 7, "B|1|migrated");
    for time_ms in (20..=90).step_by(10) {
        script.add_sample(0, time_ms, 10, 1);
        script.end_round(time_ms);
    }
    let expected = [
        "Running pinned",
        "B|1|outer 2",
        "S|1|async|3 5",
        "switch to c",
        "reading 80",
        "reading 90",
    ];
    assert_eq!(record_script(&script, Some(15)), expected);
}

#[test]
fn last_keeps_a_dropped_suspend_that_a_kept_reading_spans() {
    let mut script = make_one_sample_script();
    script.add_suspend(5000);
    script.end_round(5015);
    for time_ms in (5100..5900).step_by(100) {
        script.end_round(time_ms);
    }
    script.add_sample(0, 5900, 5890, 1);
    script.end_round(5900);
    assert_eq!(
        record_script(&script, Some(50)),
        ["suspend 15..5015", "reading 5900"]
    );
}

#[test]
fn a_stop_condition_reports_its_deadline() {
    let mut script = make_one_sample_script();
    script.add_sample(0, 20, 10, 5000);
    script.end_round(25);
    let directory = TempDir::new().unwrap();
    let config = SessionConfig {
        stop_delay: Duration::from_millis(7),
        ..make_config(&directory)
    };
    let (_session, events) = start_session(&config, &script.backend, Some(RecordLog::default()));
    let Ok(SessionEvent::ConditionMet {
        time_ns,
        deadline_ns,
        ..
    }) = events.recv_timeout(TIMEOUT)
    else {
        panic!("the condition was not reported");
    };
    assert_eq!(
        [time_ns, deadline_ns],
        [20 * MILLISECOND_NS, 27 * MILLISECOND_NS]
    );
}

#[test]
fn a_live_session_yields_its_metadata_and_then_all_records() {
    let backend = Box::new(make_one_sample_script().backend);
    let options = SessionConfig::default().get_sampling_options();
    let mut session = LiveSession::start_backend(backend, &make_metadata(), options).unwrap();
    let mut log = RecordLog::default();
    for _ in 0..2 {
        session.poll(&mut log).unwrap();
        assert_eq!(log.lines, ["metadata", "reading 10"]);
    }
    assert_eq!(session.get_registry().counters[0].name, "cpu0/cycles");
}

#[test]
fn a_selection_past_a_limit_of_the_reader_is_refused() {
    let check = |counter_count, number| {
        let cpus = vec![CpuInfo { number, midr: None }];
        check_limits(
            counter_count,
            &Metadata {
                cpus,
                ..make_metadata()
            },
        )
    };
    assert!(check(512 * 64, 511).is_ok() && check(MAX_COUNTERS, MAX_CPUS - 1).is_ok());
    assert!(check(MAX_COUNTERS + 1, 0)
        .unwrap_err()
        .to_string()
        .contains("65537 counters"));
    assert!(check(1, MAX_CPUS)
        .unwrap_err()
        .to_string()
        .contains("CPU 8192"));
}
