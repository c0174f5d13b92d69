// SPDX-License-Identifier: GPL-2.0

//! The valid recordings that are mutated.

use met_model::{
    abi::record::{kind, task_event},
    ExitStatus, Metadata,
};
use met_trace::binary::{self, BlockEncoder, Frame, FrameKind};

const PERIOD_NS: u64 = 1_000_000;

const TRACEPOINTS: &str = "\
    bash-77 (     70) [000] d..2.    10.001000: cpu_frequency: state=600000 cpu_id=0
    bash-77 (     70) [000] d..2.    10.001100: sched_process_fork: comm=bash pid=77 child_comm=bash child_pid=78
    bash-78 (     78) [001] d..2.    10.001200: sched_process_exec: filename=/bin/ls pid=78 old_pid=78
CPU:1 [LOST 3 EVENTS]
    bash-77 (     70) [000] d..2.    10.001300: cpu_idle: state=1 cpu_id=0
";

/// Adds the records of one tick on `cpu`: a multiplexed reading, and some task activity.
fn encode_tick(cpu: u32, tick: u64, time_ns: u64, interval_ns: u64, round: &mut Vec<u8>) {
    let (mut block, [tid, next_tid]) = (
        BlockEncoder::default(),
        [tick, tick + 1].map(|it| 77 + it % 3),
    );
    let events = [
        "inst_retired,cpu_cycles codes=0x8,0x11",
        "l1d_cache_refill,cpu_cycles codes=0x3,0x11",
    ];
    let description = format!(
        "pmu=armv8_pmuv3 owner=cpu{cpu} period_ns={PERIOD_NS} turns=2 events={}",
        events[tick as usize % 2]
    );
    block.add_record(kind::STREAM, time_ns, &[], description.as_bytes());
    match tick {
        4 => block.add_record(
            kind::IRREGULAR,
            time_ns,
            &[0, interval_ns, 1, 1, 1, 0, 2000],
            b"reset",
        ),
        _ => block.add_record(kind::SAMPLE, time_ns, &[0, interval_ns, 1000, 2000], b""),
    }
    let markers = ["B|70|a", "S|70|b|1", "E", "F|70|b|1", "C|70|c|1.5"];
    let marker = format!("bash\0{}", markers[tick as usize % markers.len()]);
    block.add_record(kind::MARKER, time_ns, &[77, 70], marker.as_bytes());
    block.add_record(
        kind::TASK,
        time_ns,
        &[
            [task_event::FORK, task_event::EXEC][tick as usize % 2],
            tid,
            70,
        ],
        b"ls",
    );
    block.add_record(
        kind::WAKING,
        time_ns,
        &[tid, 120, next_tid, 120, 1, 70, 70],
        b"bash\0ls",
    );
    let state = b"SZ+"[tick as usize % 3].into();
    block.add_record(
        kind::SWITCH,
        time_ns,
        &[tid, 120, next_tid, 120, state, 70, 70],
        b"bash\0ls",
    );
    block.write_block(cpu, round);
}

/// Returns a binary recording in format `version` of two CPUs, with a suspend of `suspend_ns`.
fn encode_binary(version: u32, suspend_ns: u64) -> Vec<u8> {
    let metadata = Metadata {
        version,
        sched: true,
        ..Metadata::default()
    };
    let mut frames = vec![Frame::from_metadata(&metadata).unwrap()];
    let mut time_ns = 10_000_000_000;
    frames.push(Frame::new(
        FrameKind::TRACEPOINTS,
        time_ns,
        TRACEPOINTS.into(),
    ));
    for tick in 0..12 {
        let mut interval_ns = PERIOD_NS;
        if tick == 6 {
            interval_ns += suspend_ns;
            frames.extend(
                (version >= 4).then(|| Frame::from_suspend(&(time_ns..time_ns + suspend_ns))),
            );
        }
        time_ns += interval_ns + 1000;
        let mut round = Vec::new();
        (0..2).for_each(|cpu| encode_tick(cpu, tick, time_ns, interval_ns, &mut round));
        frames.push(Frame::new(FrameKind::BLOCKS, time_ns, round));
    }
    frames.push(Frame::from_exit_status(time_ns, ExitStatus::Code(1)).unwrap());
    frames.push(Frame::new(FrameKind::END, time_ns, Vec::new()));
    let mut bytes = Vec::new();
    frames
        .iter()
        .for_each(|frame| _ = frame.write(&mut bytes).unwrap());
    bytes
}

/// Returns recordings in each format and version.
pub fn build_corpus() -> Vec<Vec<u8>> {
    let mut corpus = vec![
        include_bytes!("../version-3/record.met").to_vec(),
        encode_binary(3, 100_000_000),
        encode_binary(Metadata::VERSION, 2_000_000_000),
    ];
    for index in 0..corpus.len() {
        let mut text = Vec::new();
        binary::write_text(&corpus[index][..], &mut text).unwrap();
        corpus.push(text);
    }
    let format_rate = |index| {
        format!("<idle>-0 [000] d.h2.    10.{index:03}000: tracing_mark_write: C|0|dsu_0/l3d_cache|1000\n")
    };
    corpus.extend([
        include_bytes!("../version-1/record.txt").to_vec(),
        include_bytes!("../version-1/met-script.txt").to_vec(),
        include_bytes!("../version-1/trace-cmd.txt").to_vec(),
    ]);
    // The rates of met_tracks, alone and beside counts.
    let rates = String::from_iter((0..20).map(format_rate));
    corpus.push(
        [include_str!("../version-1/run.txt"), &rates]
            .concat()
            .into(),
    );
    corpus.push(rates.into());
    corpus
}
