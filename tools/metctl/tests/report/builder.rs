// SPDX-License-Identifier: GPL-2.0

//! Recordings with known contents, in the format that `Documentation/recorder.rst` specifies.

use serde_json::{json, Value};
use std::{collections::BTreeMap, ops::Range};

pub const MS: u64 = 1_000_000;

pub const L3_EVENTS: [&str; 2] = ["l3d_cache", "l3d_cache_refill"];
pub const CORE_EVENTS: [&str; 2] = ["cpu_cycles", "inst_retired"];

/// The boot clock's time at the time 0 of a builder. A builder's earlier times wrap around.
pub const START_NS: u64 = 7000 * MS;

/// A thread's name and ID.
pub type Thread<'a> = (&'a str, u64);

struct Record {
    time_ns: u64,
    kind: u8,
    numbers: Vec<u64>,
    text: String,
}

pub struct RecordingBuilder {
    pub metadata: Value,
    /// The process of each thread ID. If there is any, the recording has version 4.
    pub pids: BTreeMap<u64, u64>,
    pub dropped_event_count: u64,
    /// Each stream's CPU and description.
    streams: Vec<(u32, String)>,
    records: BTreeMap<u32, Vec<Record>>,
    /// The frames between the metadata and the records.
    frames: Vec<u8>,
}

fn encode_record(kind: u8, numbers: &[u64], text: &[u8]) -> Vec<u8> {
    let numbers = numbers
        .iter()
        .copied()
        .chain((kind != 1).then_some(text.len() as u64));
    let numbers: Vec<_> = numbers.flat_map(u64::to_le_bytes).collect();
    [
        &[(kind << 4) | 8, (numbers.len() / 8) as u8],
        &*numbers,
        text,
    ]
    .concat()
}

fn encode_frame(kind: u8, time_ns: u64, contents: &[u8]) -> Vec<u8> {
    let length = (contents.len() as u32).to_le_bytes();
    let frame = [&length[..], &[kind], &time_ns.to_le_bytes(), contents].concat();
    [&crc32fast::hash(&frame).to_le_bytes(), &*frame].concat()
}

impl RecordingBuilder {
    pub fn new() -> Self {
        let cpus = [0, 1].map(|number| json!({"number": number, "midr": "0x00000000410fd491"}));
        Self {
            metadata: json!({"version": 3, "board": "lab", "rate": 1000, "events": [], "cpus": cpus}),
            pids: BTreeMap::new(),
            dropped_event_count: 0,
            streams: Vec::new(),
            records: BTreeMap::new(),
            frames: Vec::new(),
        }
    }

    /// Adds a stream of a PMU, or of `cpuN`. An event can have `LABEL=` before it.
    pub fn add_stream(&mut self, scope: &str, events: &[&str], extra_fields: &str) -> usize {
        let cpu = scope
            .strip_prefix("cpu")
            .and_then(|number| number.parse().ok());
        let pmu = cpu.map_or(scope, |_| "core");
        let mut labels = Vec::new();
        for event in events {
            let (label, event) = event.split_once('=').unwrap_or((event, event));
            let known_events = self.metadata["events"].as_array_mut().unwrap();
            let entry = json!({"pmu": pmu, "label": label, "event": event});
            known_events.extend((!known_events.contains(&entry)).then_some(entry));
            labels.push(String::from_iter(
                label.bytes().map(|byte| format!("%{byte:02X}")),
            ));
        }
        let codes = events
            .iter()
            .map(|event| format!("code{}", crc32fast::hash(event.as_bytes())));
        let (labels, codes) = (labels.join(","), Vec::from_iter(codes).join(","));
        let description = format!(
            "pmu={pmu} owner={scope} period_ns={MS} events={labels} codes={codes} {extra_fields}"
        );
        self.streams.push((cpu.unwrap_or(0), description));
        self.streams.len() - 1
    }

    fn add_record(
        &mut self,
        (time_ns, cpu): (u64, u32),
        kind: u8,
        numbers: Vec<u64>,
        text: String,
    ) {
        self.records.entry(cpu).or_default().push(Record {
            time_ns,
            kind,
            numbers,
            text,
        });
    }

    pub fn add_sample(&mut self, stream: usize, (start_ns, end_ns): (u64, u64), counts: &[u64]) {
        let numbers = [&[stream as u64, end_ns - start_ns], counts].concat();
        self.add_record((end_ns, self.streams[stream].0), 1, numbers, String::new());
    }

    /// Adds a sample for each millisecond in `ticks`.
    pub fn add_steady_samples(&mut self, stream: usize, ticks: Range<u64>, counts: &[u64]) {
        ticks.for_each(|tick| self.add_sample(stream, (tick * MS, (tick + 1) * MS), counts));
    }

    /// Ends `stream` because its CPU or cluster goes offline.
    pub fn add_offline_gap(&mut self, stream: usize, time_ns: u64) {
        let numbers = vec![stream as u64, 0, 0, 0, 1];
        self.add_record(
            (time_ns, self.streams[stream].0),
            2,
            numbers,
            "offline".into(),
        );
    }

    /// Returns the process IDs of `tids` if the recording has any, and sets its version.
    fn list_pids(&mut self, tids: &[u64]) -> Vec<u64> {
        if self.pids.is_empty() {
            return Vec::new();
        }
        self.metadata["version"] = 4.into();
        tids.iter()
            .map(|tid| *self.pids.get(tid).unwrap_or(tid))
            .collect()
    }

    pub fn add_marker(&mut self, time_ns: u64, tid: u64, text: &str) {
        let numbers = [vec![tid], self.list_pids(&[tid])].concat();
        self.add_record((time_ns, 0), 6, numbers, format!("app\0{text}"));
    }

    pub fn add_switch(&mut self, time_ns: u64, cpu: u32, prev: Thread<'_>, next: Thread<'_>) {
        self.add_switch_in_state((time_ns, cpu), prev, b'S', next);
    }

    /// With the `state` X, `prev` exits.
    pub fn add_switch_in_state(
        &mut self,
        time: (u64, u32),
        prev: Thread<'_>,
        state: u8,
        next: Thread<'_>,
    ) {
        self.metadata["sched"] = true.into();
        let numbers = [
            vec![prev.1, 120, next.1, 120, state.into()],
            self.list_pids(&[prev.1, next.1]),
        ];
        self.add_record(time, 4, numbers.concat(), [prev.0, next.0].join("\0"));
    }

    /// Adds a task record: with `is_exec` for exec, and otherwise for a task that is already running.
    pub fn add_task_event(&mut self, time: (u64, u32), (name, tid): Thread<'_>, is_exec: bool) {
        (self.metadata["version"], self.metadata["sched"]) = (4.into(), true.into());
        let numbers = vec![is_exec.into(), tid, *self.pids.get(&tid).unwrap_or(&tid)];
        self.add_record(time, 9, numbers, name.into());
    }

    pub fn add_suspend(&mut self, time: Range<u64>) {
        self.metadata["version"] = 4.into();
        self.frames.extend(encode_frame(
            5,
            START_NS + time.start,
            &(time.end - time.start).to_le_bytes(),
        ));
    }

    /// Makes it the recording of a command that ended with `status`, such as `{"code": 0}`.
    pub fn set_exit_status(&mut self, status: Value) {
        (self.metadata["version"], self.metadata["command"]) = (4.into(), json!(["work"]));
        self.frames
            .extend(encode_frame(6, START_NS, status.to_string().as_bytes()));
    }

    fn encode_block(&self, cpu: u32, records: &[Record]) -> Vec<u8> {
        let streams: Vec<_> = (0..self.streams.len() as u64)
            .filter(|&it| self.streams[it as usize].0 == cpu)
            .collect();
        let mut bytes = Vec::from_iter(
            streams
                .iter()
                .flat_map(|&it| encode_record(3, &[0], self.streams[it as usize].1.as_bytes())),
        );
        let (mut records, mut previous_ns) = (Vec::from_iter(records), 0);
        records.sort_by_key(|record| START_NS.wrapping_add(record.time_ns));
        for record in records {
            let time_ns = START_NS.wrapping_add(record.time_ns);
            let mut numbers = [
                &[time_ns - std::mem::replace(&mut previous_ns, time_ns)],
                &record.numbers[..],
            ]
            .concat();
            // A block numbers its own streams.
            if record.kind <= 2 {
                numbers[1] = streams.binary_search(&numbers[1]).unwrap() as u64;
            }
            bytes.extend(encode_record(record.kind, &numbers, record.text.as_bytes()));
        }
        let dropped_count = if cpu == 0 {
            self.dropped_event_count
        } else {
            0
        };
        encode_record(8, &[cpu.into(), 0, 0, 0, dropped_count, 0, 0], &bytes)
    }

    pub fn encode(&self) -> Vec<u8> {
        let blocks = Vec::from_iter(
            self.records
                .iter()
                .flat_map(|(&cpu, records)| self.encode_block(cpu, records)),
        );
        let metadata = encode_frame(1, 0, self.metadata.to_string().as_bytes());
        let magic = b"\x89MET\r\n\x1a\n".to_vec();
        [
            magic,
            metadata,
            self.frames.clone(),
            encode_frame(2, 0, &blocks),
            encode_frame(4, 0, b""),
        ]
        .concat()
    }

    /// Returns the recording, and its conversion by `--text`.
    pub fn encode_binary_and_text(&self) -> [Vec<u8>; 2] {
        [
            self.encode(),
            crate::run_report(self.encode(), &["--text"])
                .0
                .unwrap()
                .into(),
        ]
    }
}
