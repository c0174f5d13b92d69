// SPDX-License-Identifier: GPL-2.0

//! Decodes files that the tests encode, with records that the module does not write.

use super::*;
use met_model::{
    abi::record::{kind, task_event},
    to_printable, ExitStatus, Metadata, Record, RecordFilter, Task, Warning,
};

/// Keeps a line for each record but the metadata.
#[derive(Default)]
struct RecordLog(Vec<String>);

fn format_task(task: Task<'_>) -> String {
    let pid = task.pid.map_or("?".into(), |pid| pid.to_string());
    format!("{}-{}/{pid}", to_printable(task.name), task.tid)
}

impl RecordSink for RecordLog {
    fn get_filter(&self) -> RecordFilter {
        RecordFilter {
            tasks: true,
            tracepoints: true,
        }
    }

    fn handle_record(&mut self, record: Record<'_>, registry: &CounterRegistry) -> Result<()> {
        self.0.push(match record {
            Record::Metadata(_) => return Ok(()),
            Record::Reading(reading) => {
                let counter = &registry.counters[registry.groups[reading.group].counters[0]];
                let values: Vec<_> = reading.values.iter().flatten().collect();
                let running = reading
                    .time_running_ns
                    .map(|running_ns| format!(" running {running_ns}"));
                let (start_ns, end_ns) = (reading.start_ns(), reading.end_ns);
                format!(
                    "{} {start_ns}..{end_ns} {values:?}{}",
                    counter.scope,
                    running.unwrap_or_default()
                )
            }
            Record::Suspend(time) => format!("suspend {time:?}"),
            Record::SchedSwitch(switch) => format!(
                "{} to {}",
                format_task(switch.prev),
                format_task(switch.next)
            ),
            Record::SchedWaking(waking) => format!("wakes {}", format_task(waking.wakee)),
            Record::TaskEvent(event) => format!("{:?} {}", event.kind, format_task(event.task)),
            Record::Marker(marker) => format!(
                "{}: {}",
                format_task(marker.task),
                to_printable(marker.text)
            ),
            Record::CommandExit(status) => format!("{status:?}"),
            Record::LostData(lost) => format!("lost {:?}", lost.time),
            _ => "other".into(),
        });
        Ok(())
    }
}

fn make_metadata() -> Metadata {
    Metadata {
        version: Metadata::VERSION,
        ..Metadata::default()
    }
}

/// Returns a block that describes the streams `a` with two events and `b` with one.
fn make_block() -> BlockEncoder {
    let mut block = BlockEncoder::default();
    block.add_record(
        kind::STREAM,
        0,
        &[],
        b"pmu=a owner=a period_ns=1000 events=x,y codes=1,2",
    );
    block.add_record(
        kind::STREAM,
        0,
        &[],
        b"pmu=b owner=b period_ns=1000 events=z codes=3",
    );
    block
}

fn make_round(block: &mut BlockEncoder) -> Frame {
    let mut bytes = Vec::new();
    block.write_block(0, &mut bytes);
    Frame::new(FrameKind::BLOCKS, 0, bytes)
}

fn encode_file(metadata: &Metadata, frames: &[Frame]) -> Vec<u8> {
    let (first, last) = (
        Frame::from_metadata(metadata).unwrap(),
        Frame::new(FrameKind::END, 0, Vec::new()),
    );
    let mut file = Vec::new();
    for frame in [&first].into_iter().chain(frames).chain([&last]) {
        frame.write(&mut file).unwrap();
    }
    file
}

/// Returns the records of a file that must have no diagnostics.
fn decode_frames(metadata: &Metadata, frames: &[Frame]) -> Result<Vec<String>> {
    let mut log = RecordLog::default();
    let (_, diagnostics) = read(&encode_file(metadata, frames)[..], &mut log)?;
    assert_eq!(diagnostics.format_messages(), [""; 0]);
    Ok(log.0)
}

fn decode_block(mut block: BlockEncoder) -> Result<Vec<String>> {
    decode_frames(&make_metadata(), &[make_round(&mut block)])
}

#[test]
fn one_sample_can_have_all_streams_of_a_tick() {
    let mut block = make_block();
    block.add_record(kind::SAMPLE, 2000, &[0, 1000, 5, 6, 7], b"");
    assert_eq!(
        decode_block(block).unwrap(),
        ["a 1000..2000 [5, 6]", "b 1000..2000 [7]"]
    );

    for numbers in [
        &[0, 1000][..],
        &[0, 1000, 5],
        &[0, 1000, 5, 6, 7, 8],
        &[2, 1000, 5],
    ] {
        let mut block = make_block();
        block.add_record(kind::SAMPLE, 2000, numbers, b"");
        assert!(decode_block(block).is_err(), "{numbers:?}");
    }
}

#[test]
fn a_timed_sample_has_time_enabled_and_time_running() {
    let mut block = make_block();
    block.add_record(kind::TIMED_SAMPLE, 2000, &[1, 1000, 250, 7], b"");
    block.add_record(kind::TIMED_SAMPLE, 3000, &[1, 1000, 1000, 8], b"");
    block.add_record(kind::TIMED_SAMPLE, 4000, &[1, 1000, 0, 0], b"");
    let expected = [
        "b 1000..2000 [7] running 250",
        "b 2000..3000 [8]",
        "b 3000..4000 [0] running 0",
    ];
    assert_eq!(decode_block(block).unwrap(), expected);
}

#[test]
fn a_continuation_has_the_streams_and_the_time_of_the_previous_block() {
    let mut block = make_block();
    let rounds = [2000, 3000].map(|time_ns| {
        block.add_record(kind::SAMPLE, time_ns, &[1, 1000, 7], b"");
        make_round(&mut block)
    });
    assert_eq!(
        decode_frames(&make_metadata(), &rounds).unwrap(),
        ["b 1000..2000 [7]", "b 2000..3000 [7]"]
    );
}

#[test]
fn unknown_kinds_and_extra_numbers_are_skipped() {
    let mut block = make_block();
    for unknown_kind in [0, 11, 12, 13, 14, 15] {
        block.add_record(
            unknown_kind,
            100 + u64::from(unknown_kind),
            &[1, 2, 3],
            b"text",
        );
    }
    block.add_record(kind::TASK, 200, &[99, 5, 4], b"unknown event");
    block.add_record(kind::MARKER, 300, &[5, 4, 77, 88], b"task\0text");
    block.add_record(kind::SAMPLE, 2000, &[1, 1000, 7], b"");
    let frames = [
        Frame::new(FrameKind(200), 0, b"contents".into()),
        make_round(&mut block),
        Frame::new(
            FrameKind::COMMAND_EXIT,
            0,
            br#"{"signal":11,"core":true}"#.into(),
        ),
    ];
    let expected = ["task-5/4: text", "b 1000..2000 [7]", "Signal(11)"];
    assert_eq!(decode_frames(&make_metadata(), &frames).unwrap(), expected);
}

#[test]
fn records_of_version_3_have_no_process_ids() {
    let mut block = make_block();
    block.add_record(kind::SWITCH, 100, &[5, 120, 6, 120, 83], b"one\0two");
    block.add_record(kind::MARKER, 200, &[6], b"two\0text");
    assert_eq!(
        decode_block(block).unwrap(),
        ["one-5/? to two-6/?", "two-6/?: text"]
    );
}

#[test]
fn only_state_is_passed_on_before_the_start() {
    let mut block = make_block();
    block.add_record(kind::TASK, 100, &[task_event::RUNNING, 5, 4], b"one");
    block.add_record(kind::WAKING, 200, &[5, 120, 6, 120, 0, 4, 6], b"one\0two");
    block.add_record(kind::SWITCH, 300, &[5, 120, 6, 120, 83, 4, 6], b"one\0two");
    block.add_record(kind::MARKER, 400, &[6, 6], b"two\0B|6|phase");
    block.add_record(kind::SAMPLE, 1000, &[1, 1000, 7], b"");
    block.add_record(kind::SAMPLE, 2000, &[1, 1000, 8], b"");
    let metadata = Metadata {
        from_ns: 1500,
        ..make_metadata()
    };
    let expected = [
        "Running one-5/4",
        "one-5/4 to two-6/6",
        "two-6/6: B|6|phase",
        "b 1000..2000 [8]",
    ];
    assert_eq!(
        decode_frames(&metadata, &[make_round(&mut block)]).unwrap(),
        expected
    );
}

#[test]
fn a_suspend_precedes_the_reading_that_spans_it() {
    let mut block = make_block();
    block.add_record(kind::SAMPLE, 2000, &[1, 1000, 7], b"");
    block.add_record(kind::SAMPLE, 9000, &[1, 7000, 8], b"");
    let frames = [Frame::from_suspend(&(2000..8000)), make_round(&mut block)];
    let expected = ["b 1000..2000 [7]", "suspend 2000..8000", "b 2000..9000 [8]"];
    assert_eq!(decode_frames(&make_metadata(), &frames).unwrap(), expected);
}

#[test]
fn an_exec_that_is_also_traced_is_passed_on_once() {
    let line = b"   sleep-5       [000] .....     0.000001: sched_process_exec: filename=/bin/sleep pid=5 old_pid=5\n";
    let mut block = make_block();
    block.add_record(kind::TASK, 900, &[task_event::EXEC, 5, 5], b"sleep");
    let lines = Frame::new(FrameKind::TRACEPOINTS, 0, line.into());
    let metadata = Metadata {
        sched: true,
        ..make_metadata()
    };
    assert_eq!(
        decode_frames(&metadata, &[lines.clone(), make_round(&mut block)]).unwrap(),
        ["Exec sleep-5/5"]
    );
    assert_eq!(
        decode_frames(&make_metadata(), &[lines]).unwrap(),
        ["Exec sleep-5/5", "other"]
    );
}

#[test]
fn text_has_the_tasks_the_exit_status_and_the_diagnostics() {
    let mut block = make_block();
    block.stats.dropped = 3;
    block.add_record(kind::TASK, 1000, &[task_event::RUNNING, 5, 4], b"one");
    block.add_record(kind::TASK, 2000, &[task_event::EXEC, 4, 4], b"two");
    block.add_record(
        kind::SWITCH,
        3000,
        &[4, 120, 7, 120, b'Z'.into(), 4, 6],
        b"two\0three",
    );
    block.add_record(kind::SAMPLE, 4000, &[1, 4000, 7], b"");
    let exit = Frame::from_exit_status(0, ExitStatus::Code(3)).unwrap();
    let mut file = encode_file(&make_metadata(), &[make_round(&mut block), exit]);
    file.pop();

    let mut text = tempfile::NamedTempFile::new().unwrap();
    write_text(&file[..], &mut text).unwrap();
    let (recording, mut log) = (
        crate::Recording::open(text.path()).unwrap(),
        RecordLog::default(),
    );
    let diagnostics = crate::read(&recording, &Default::default(), &mut log)
        .unwrap()
        .diagnostics;
    assert_eq!(diagnostics.dropped_event_count, 3);
    assert!(diagnostics.warnings.contains(&Warning::Truncated));
    log.0.retain(|line| line != "b 0..4000 [7]");
    let expected = [
        "one-5/4 to one-5/?",
        "Exec two-4/4",
        "other",
        "two-4/4 to three-7/?",
        "three-7/6 to three-7/?",
        "Code(3)",
    ];
    assert_eq!(log.0, expected);
}

#[test]
fn a_server_with_64_multiplexed_events_on_512_cpus_is_read() {
    const GROUP_SIZE: u64 = 6;
    let make_round = |index: u64| {
        let codes =
            (0..GROUP_SIZE).map(|column| ((index * GROUP_SIZE + column) % 64 + 100).to_string());
        let codes = codes.collect::<Vec<_>>().join(",");
        let (end_ns, mut bytes) = ((index + 1) * 1000, Vec::new());
        for cpu in 0..512 {
            let description = format!(
                "pmu=core owner=cpu{cpu} period_ns=1000 events={codes} codes={codes} turns=11"
            );
            let mut block = BlockEncoder::default();
            block.add_record(kind::STREAM, end_ns, &[], description.as_bytes());
            block.add_record(kind::SAMPLE, end_ns, &[0, 900, 1, 1, 1, 1, 1, 1], b"");
            block.write_block(cpu, &mut bytes);
        }
        Frame::new(FrameKind::BLOCKS, end_ns, bytes)
    };
    let rounds: Vec<_> = (0..64).map(make_round).collect();
    let mut log = RecordLog::default();
    let (registry, _) = read(&encode_file(&make_metadata(), &rounds)[..], &mut log).unwrap();
    assert_eq!((registry.counters.len(), log.0.len()), (512 * 64, 512 * 64));
}
