// SPDX-License-Identifier: GPL-2.0

//! Field numbers and enum values of Perfetto's `protos/perfetto/trace`, with a module for each message.

pub mod trace {
    pub const PACKET: u32 = 1;
}

pub mod trace_packet {
    pub const FTRACE_EVENTS: u32 = 1;
    pub const TIMESTAMP: u32 = 8;
    pub const TRUSTED_PACKET_SEQUENCE_ID: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const SEQUENCE_FLAGS: u32 = 13;
    pub const TRACK_DESCRIPTOR: u32 = 60;

    pub const SEQ_INCREMENTAL_STATE_CLEARED: u32 = 1;
}

pub mod track_descriptor {
    pub const UUID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const THREAD: u32 = 4;
    pub const PARENT_UUID: u32 = 5;
    pub const COUNTER: u32 = 8;
    pub const CHILD_ORDERING: u32 = 11;
    pub const SIBLING_ORDER_RANK: u32 = 12;
    pub const DESCRIPTION: u32 = 14;

    pub const ORDERING_EXPLICIT: u32 = 3;
}

pub mod process_descriptor {
    pub const PID: u32 = 1;
    pub const PROCESS_NAME: u32 = 6;
}

pub mod thread_descriptor {
    pub const PID: u32 = 1;
    pub const TID: u32 = 2;
    pub const THREAD_NAME: u32 = 5;
}

pub mod track_event {
    pub const DEBUG_ANNOTATIONS: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const TRACK_UUID: u32 = 11;
    pub const NAME: u32 = 23;
    pub const DOUBLE_COUNTER_VALUE: u32 = 44;
    pub const EXTRA_DOUBLE_COUNTER_TRACK_UUIDS: u32 = 45;
    pub const EXTRA_DOUBLE_COUNTER_VALUES: u32 = 46;

    pub const TYPE_SLICE_BEGIN: u32 = 1;
    pub const TYPE_SLICE_END: u32 = 2;
    pub const TYPE_INSTANT: u32 = 3;
    pub const TYPE_COUNTER: u32 = 4;
}

pub mod debug_annotation {
    pub const STRING_VALUE: u32 = 6;
    pub const NAME: u32 = 10;
}

pub mod ftrace_event_bundle {
    pub const CPU: u32 = 1;
    pub const EVENT: u32 = 2;
}

pub mod ftrace_event {
    pub const TIMESTAMP: u32 = 1;
    pub const PID: u32 = 2;
    pub const SCHED_SWITCH: u32 = 4;
    pub const CPU_FREQUENCY: u32 = 11;
    pub const SCHED_WAKING: u32 = 20;
    pub const SCHED_PROCESS_FREE: u32 = 240;
}

pub mod sched_switch {
    pub const PREV_COMM: u32 = 1;
    pub const PREV_PID: u32 = 2;
    pub const PREV_PRIO: u32 = 3;
    pub const PREV_STATE: u32 = 4;
    pub const NEXT_COMM: u32 = 5;
    pub const NEXT_PID: u32 = 6;
    pub const NEXT_PRIO: u32 = 7;
}

pub mod sched_waking {
    pub const COMM: u32 = 1;
    pub const PID: u32 = 2;
    pub const PRIO: u32 = 3;
    pub const TARGET_CPU: u32 = 5;
}

pub mod sched_process_free {
    pub const COMM: u32 = 1;
    pub const PID: u32 = 2;
}

pub mod cpu_frequency {
    pub const STATE: u32 = 1;
    pub const CPU_ID: u32 = 2;
}
