// SPDX-License-Identifier: GPL-2.0

//! Events other than samples, as tracefs, trace-cmd and perf script print them.

use crate::read_records;
use met_model::RecordFilter;

const TRACEFS: &str = "            bash-77      [001] d..2.    10.001000: ";
const TRACEFS_WITH_TGID: &str = "            bash-77      (     70) [001] d..2.    10.001000: ";
const PERF_SCRIPT: &str = "            bash    70/77    [001]    10.001000: ";

const SWITCH: &str = "sched_switch: prev_comm=bash prev_pid=77 prev_prio=120 prev_state=S ==> \
                      next_comm=a b:1 next_pid=5 next_prio=-1";
const WAKING: &str = "sched_waking: comm=x pid=9 pid=5 prio=98 target_cpu=003";

/// Returns the descriptions of the records for `lines`, other than readings.
fn read_events(lines: &str, tasks: bool, tracepoints: bool) -> Vec<String> {
    let text = format!("{TRACEFS}mp_dsu: 1\n{lines}\n");
    let (mut records, _) = read_records(&text, RecordFilter { tasks, tracepoints });
    records.retain(|record| !record.starts_with("reading"));
    records
}

#[test]
fn each_form_of_an_event_gives_its_record() {
    let raw_switch = SWITCH.replace("S ==>", "32");
    for (prefix, event, expected) in [
        (TRACEFS, SWITCH, "switch bash:77 S a b:1:5 -1"),
        (TRACEFS_WITH_TGID, SWITCH, "switch bash:77/70 S a b:1:5 -1"),
        (
            PERF_SCRIPT,
            &format!("sched:{SWITCH}"),
            "switch bash:77/70 S a b:1:5 -1",
        ),
        (
            TRACEFS,
            &SWITCH.replace("=S", "=R+"),
            "switch bash:77 + a b:1:5 -1",
        ),
        (TRACEFS, &raw_switch, "switch bash:77 Z a b:1:5 -1"),
        (
            TRACEFS,
            "sched_switch:  bash:77 [120] D ==> kworker/1:0:5 [100]",
            "switch bash:77 D kworker/1:0:5 100",
        ),
        (TRACEFS, WAKING, "waking bash:77 x pid=9:5 98 3"),
        (
            PERF_SCRIPT,
            "sched:sched_waking: x:5 [98] CPU:003",
            "waking bash:77/70 x:5 98 3",
        ),
        (
            TRACEFS,
            "cpu_frequency: state=1800000 cpu_id=4",
            "frequency 4 1800000",
        ),
        (
            PERF_SCRIPT,
            "power:cpu_frequency: state=600000 cpu_id=0",
            "frequency 0 600000",
        ),
        (
            TRACEFS_WITH_TGID,
            "tracing_mark_write: B|70|a:b",
            "marker bash:77/70 B|70|a:b",
        ),
        (
            TRACEFS,
            "print:   tracing_mark_write: E",
            "marker bash:77 E",
        ),
        (
            TRACEFS,
            "print:   0xffff8000801c3f44s: E",
            "marker bash:77 E",
        ),
        (
            PERF_SCRIPT,
            "power:cpu_idle: state=1 cpu_id=1",
            "tracepoint cpu_idle state=1 cpu_id=1",
        ),
        (
            TRACEFS,
            "sched_switch: no fields",
            "tracepoint sched_switch no fields",
        ),
    ] {
        assert_eq!(
            read_events(&format!("{prefix}{event}"), true, true),
            [expected],
            "{event}"
        );
    }
}

#[test]
fn exec_and_fork_are_task_events_and_tracepoints() {
    for (name, fields, expected) in [
        (
            "sched_process_exec",
            "filename=/bin/a-very-long-program-name pid=70 old_pid=77",
            "Exec a-very-long-pro:70/70",
        ),
        (
            "sched_process_fork",
            "comm=bash pid=77 child_comm=bash child_pid=78",
            "Fork bash:78",
        ),
    ] {
        let line = format!("{TRACEFS}{name}: {fields}");
        assert_eq!(read_events(&line, true, false), [expected]);
        assert_eq!(
            read_events(&line, true, true),
            [expected, &format!("tracepoint {name} {fields}")]
        );
    }
}

#[test]
fn the_filter_selects_the_optional_records() {
    let events = [SWITCH, WAKING, "cpu_idle: state=1", "tracing_mark_write: E"];
    let lines = events.map(|event| format!("{TRACEFS}{event}")).join("\n");
    for (tasks, tracepoints, expected) in [
        (false, false, &["marker"][..]),
        (true, false, &["switch", "marker"]),
        (false, true, &["waking", "tracepoint", "marker"]),
    ] {
        let records = read_events(&lines, tasks, tracepoints);
        let kinds: Vec<_> = records
            .iter()
            .filter_map(|record| record.split(' ').next())
            .collect();
        assert_eq!(kinds, expected);
    }
}

#[test]
fn comments_after_a_marker_give_the_suspend_and_the_exit_status() {
    let lines = format!("{TRACEFS}tracing_mark_write: E\n# metctl-suspend: 1000000 3000000\n# metctl-exit: {{\"signal\":9}}");
    assert_eq!(
        read_events(&lines, false, false),
        ["marker bash:77 E", "suspend 1..3", "exit Signal(9)"]
    );
}
