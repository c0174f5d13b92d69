// SPDX-License-Identifier: GPL-2.0

//! The packets of `--perfetto`. The tests in `tests/perfetto` load them into Perfetto itself.

use crate::{
    builder::{RecordingBuilder, MS, START_NS},
    format_trace, make_plain_trace, HEADER,
};
use std::{fs, process::Command};

// Field numbers of `TracePacket`.
const FTRACE_EVENTS: u64 = 1;
const TIMESTAMP: u64 = 8;
const TRACK_EVENT: u64 = 11;
const TRACK_DESCRIPTOR: u64 = 60;

// Field numbers of `TrackDescriptor`.
const UUID: u64 = 1;
const TRACK_NAME: u64 = 2;

// Field numbers of `TrackEvent`, and values of its type.
const TYPE: u64 = 9;
const TRACK_UUID: u64 = 11;
const EVENT_NAME: u64 = 23;
const VALUE: u64 = 44;
const EXTRA_TRACK_UUIDS: u64 = 45;
const EXTRA_VALUES: u64 = 46;
const TYPE_SLICE_BEGIN: u64 = 1;
const TYPE_INSTANT: u64 = 3;

// Field numbers of `FtraceEventBundle` and `FtraceEvent`.
const BUNDLE_EVENT: u64 = 2;
const SCHED_SWITCH: u64 = 4;

fn read_varint(bytes: &mut &[u8]) -> u64 {
    let length = bytes.iter().position(|&byte| byte < 0x80).unwrap() + 1;
    let digits = bytes.split_off(..length).unwrap().iter().rev();
    digits.fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f))
}

/// An encoded protobuf message.
#[derive(Clone, Copy)]
struct Message<'a>(&'a [u8]);

impl<'a> Message<'a> {
    /// Returns each occurrence of `field`: its number or its bits, and its bytes if it has a length.
    fn list_fields(self, field: u64) -> Vec<(u64, &'a [u8])> {
        let (mut bytes, mut fields) = (self.0, Vec::new());
        while !bytes.is_empty() {
            let tag = read_varint(&mut bytes);
            let value = match tag & 7 {
                0 => (read_varint(&mut bytes), &[][..]),
                1 => (
                    u64::from_le_bytes(bytes.split_off(..8).unwrap().try_into().unwrap()),
                    &[][..],
                ),
                2 => {
                    let length = read_varint(&mut bytes);
                    (length, bytes.split_off(..length as usize).unwrap())
                }
                wire_type => panic!("unexpected wire type {wire_type}"),
            };
            fields.extend((tag >> 3 == field).then_some(value));
        }
        fields
    }

    fn list_numbers(self, field: u64) -> impl Iterator<Item = u64> {
        self.list_fields(field)
            .into_iter()
            .map(|(number, _)| number)
    }

    fn list_messages(self, field: u64) -> impl Iterator<Item = Self> {
        self.list_fields(field)
            .into_iter()
            .map(|(_, bytes)| Self(bytes))
    }

    fn has_string(self, field: u64, text: &str) -> bool {
        self.list_messages(field).any(|it| it.0 == text.as_bytes())
    }
}

/// A trace in Perfetto's protobuf format.
pub struct Trace(Vec<u8>);

impl Trace {
    /// Runs `metctl report --perfetto -` with `options` on `recording`.
    pub fn export(recording: impl AsRef<[u8]>, options: &[&str]) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, recording).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_metctl"));
        command.args(["report", "--perfetto", "-"]).args(options);
        let output = command.arg(file.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        Self(output.stdout)
    }

    fn list_packets(&self) -> impl Iterator<Item = Message<'_>> {
        Message(&self.0).list_messages(1)
    }

    fn list_contents(&self, field: u64) -> impl Iterator<Item = Message<'_>> {
        self.list_packets()
            .flat_map(move |packet| packet.list_messages(field))
    }

    /// Returns the times in ns and the values of the counter track called `name`.
    pub fn list_values(&self, name: &str) -> Vec<(u64, f64)> {
        let track = self
            .list_contents(TRACK_DESCRIPTOR)
            .find(|it| it.has_string(TRACK_NAME, name));
        let expected_uuid = track.and_then(|track| track.list_numbers(UUID).next());
        let mut points = Vec::new();
        for packet in self.list_packets() {
            for event in packet.list_messages(TRACK_EVENT) {
                let time_ns = packet.list_numbers(TIMESTAMP).next().unwrap();
                let uuids = event
                    .list_numbers(TRACK_UUID)
                    .chain(event.list_numbers(EXTRA_TRACK_UUIDS));
                let values = event
                    .list_numbers(VALUE)
                    .chain(event.list_numbers(EXTRA_VALUES));
                let matches = uuids
                    .zip(values)
                    .filter(|&(uuid, _)| Some(uuid) == expected_uuid);
                points.extend(matches.map(|(_, bits)| (time_ns, f64::from_bits(bits))));
            }
        }
        points
    }

    fn has_event(&self, kind: u64, name: &str) -> bool {
        self.list_contents(TRACK_EVENT)
            .any(|event| event.list_numbers(TYPE).eq([kind]) && event.has_string(EVENT_NAME, name))
    }

    pub fn has_slice(&self, name: &str) -> bool {
        self.has_event(TYPE_SLICE_BEGIN, name)
    }

    pub fn has_instant(&self, name: &str) -> bool {
        self.has_event(TYPE_INSTANT, name)
    }

    pub fn count_switches(&self) -> usize {
        let events = self
            .list_contents(FTRACE_EVENTS)
            .flat_map(|it| it.list_messages(BUNDLE_EVENT));
        events
            .flat_map(|event| event.list_messages(SCHED_SWITCH))
            .count()
    }
}

/// Returns the time that is `milliseconds` after the first line of [`format_trace`].
fn to_time_ns(milliseconds: u64) -> u64 {
    10_000_000_000 + milliseconds * 1_000_000
}

#[test]
fn a_value_starts_with_its_interval_and_keeps_its_fraction() {
    let trace = Trace::export(
        format_trace(&[HEADER, "mp_dsu: 3e8,7d", "mp_dsu: 7d0,5"]),
        &[],
    );
    let times = [0, 1, 2].map(to_time_ns).into_iter();
    let expect = |values: [f64; 3]| Vec::from_iter(times.clone().zip(values));
    assert_eq!(
        trace.list_values("dsu_0/l3d_cache"),
        expect([1e6, 2e6, 2e6])
    );
    assert_eq!(
        trace.list_values("l3_miss_ratio (%)"),
        expect([12.5, 0.25, 0.25])
    );
    assert_eq!(trace.list_values("dsu_0/l3d_cache gap"), []);
}

#[test]
fn the_gap_track_starts_with_the_interval_of_a_missing_count() {
    let recording = crate::make_lossy_trace();
    let trace = Trace::export(recording, &[]);
    for name in ["dsu_0/l3d_cache gap", "l3_miss_ratio (%) gap"] {
        assert_eq!(trace.list_values(name)[0], (to_time_ns(1), 1.0), "{name}");
    }
}

/// Returns the points of the track called `name`, with times in ms since the start of a builder.
fn list_relative_values(trace: &Trace, name: &str) -> Vec<(u64, f64)> {
    let points = trace.list_values(name).into_iter();
    points
        .map(|(time_ns, value)| ((time_ns - START_NS) / MS, value))
        .collect()
}

#[test]
fn multiplexing_gives_gaps_and_a_ratio_of_separate_groups_is_an_estimate() {
    let mut builder = RecordingBuilder::new();
    let accesses = builder.add_stream("dsu_0", &["l3d_cache"], "turns=2");
    let refills = builder.add_stream("dsu_0", &["l3d_cache_refill"], "turns=2");
    builder.add_steady_samples(accesses, 0..10, &[1000]);
    builder.add_steady_samples(refills, 10..20, &[125]);
    builder.add_steady_samples(accesses, 20..30, &[1000]);
    let trace = Trace::export(builder.encode(), &[]);
    let list_values = |name| list_relative_values(&trace, name);
    assert_eq!(list_values("dsu_0/l3d_cache gap"), [(10, 1.0), (20, 0.0)]);
    assert_eq!(
        list_values("dsu_0/l3d_cache_refill gap"),
        [(20, 1.0), (30, 0.0)]
    );
    assert_eq!(list_values("dsu_0/l3d_cache estimated"), []);
    assert_eq!(list_values("l3_miss_ratio (%)")[0], (10, 12.5));
    assert_eq!(
        list_values("l3_miss_ratio (%) estimated"),
        [(10, 1.0), (30, 0.0)]
    );
}

#[test]
fn a_suspend_is_a_slice_and_its_reading_is_a_gap() {
    let mut builder = RecordingBuilder::new();
    let stream = builder.add_stream("dsu_0", &["l3d_cache", "l3d_cache_refill"], "");
    builder.add_steady_samples(stream, 0..10, &[1000, 125]);
    builder.add_sample(stream, (10 * MS, 112 * MS), &[2000, 250]);
    builder.add_steady_samples(stream, 112..120, &[1000, 125]);
    builder.add_suspend(11 * MS..111 * MS);
    let trace = Trace::export(builder.encode(), &[]);
    assert!(trace.has_slice("suspend"));
    for name in ["dsu_0/l3d_cache gap", "l3_miss_ratio (%) gap"] {
        assert_eq!(
            list_relative_values(&trace, name),
            [(10, 1.0), (112, 0.0)],
            "{name}"
        );
    }
}

#[test]
fn names_stay_text() {
    let recording = make_plain_trace()
        .replace("pmu=dsu_0", "pmu==SUM(A1)")
        .replace("l3d_cache,", "</script><b>\x1b[2J\"|x,");
    let values = Trace::export(recording, &[]).list_values("=SUM(A1)/</script><b>\u{fffd}[2J\"|x");
    assert_eq!(
        Vec::from_iter(values.iter().map(|&(_, value)| value)),
        [1e6, 3e6, 2e6, 2e6]
    );
}
