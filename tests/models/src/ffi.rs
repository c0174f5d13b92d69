// SPDX-License-Identifier: GPL-2.0

//! The functions that the glue in `tests/qemu` calls, from one thread at a time.

use crate::{
    cores,
    e500::{self, Monitor},
    Access, Board, Spec,
};
use std::ffi::{c_char, CStr};

/// Returns `None` if no board has that name.
///
/// # Safety
///
/// `name` must be a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn met_board_new(name: *const c_char) -> Option<Box<Board>> {
    // SAFETY: The caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_str().ok()?;
    Some(Box::new(Board::new(Spec::named(name)?)))
}

#[unsafe(no_mangle)]
extern "C" fn met_board_advance(board: &mut Board, now: i64, barriers: u64, instructions: u64) {
    board.advance(now as u64);
    (board.barriers, board.instructions) = (barriers, instructions);
}

#[unsafe(no_mangle)]
extern "C" fn met_board_access_memory(
    board: &mut Board,
    address: u64,
    bytes: u8,
    write: Option<&u64>,
) -> u64 {
    board.access_memory(Access {
        address,
        bytes,
        write: write.copied(),
    })
}

#[unsafe(no_mangle)]
extern "C" fn met_board_access_system_register(
    board: &mut Board,
    cpu: u32,
    address: u64,
    write: Option<&u64>,
) -> u64 {
    board.access_system_register(
        cpu,
        Access {
            address,
            bytes: 8,
            write: write.copied(),
        },
    )
}

#[unsafe(no_mangle)]
extern "C" fn met_board_interrupts(board: &Board) -> u64 {
    board.interrupts()
}

/// Returns -1 if there is none.
#[unsafe(no_mangle)]
extern "C" fn met_board_next_deadline(board: &Board) -> i64 {
    board
        .next_deadline()
        .and_then(|deadline| deadline.try_into().ok())
        .unwrap_or(-1)
}

#[unsafe(no_mangle)]
extern "C" fn met_board_power_down_clusters(board: &mut Board, off: u64, idle: u64) {
    board.power_down_clusters(off, idle);
}

#[unsafe(no_mangle)]
extern "C" fn met_board_suspend(board: &mut Board) {
    board.suspend();
}

#[unsafe(no_mangle)]
extern "C" fn met_core_count(event: u16, cycles: u64, instructions: u64) -> u64 {
    cores::count(event, cycles, instructions)
}

#[unsafe(no_mangle)]
extern "C" fn met_e500_new(version: u32) -> Box<Monitor> {
    Box::new(Monitor::new(version))
}

/// Lets time pass in the CPU's present mode, and then changes that.
#[unsafe(no_mangle)]
extern "C" fn met_e500_advance(
    monitor: &mut Monitor,
    cycles: u64,
    instructions: u64,
    user: bool,
    marked: bool,
) {
    monitor.occur(e500::CYCLES, cycles, 1);
    monitor.occur(e500::INSTRUCTIONS, instructions, 1);
    (monitor.in_user_mode, monitor.is_marked) = (user, marked);
}

#[unsafe(no_mangle)]
extern "C" fn met_e500_access(monitor: &mut Monitor, register: u32, write: Option<&u32>) -> u32 {
    monitor
        .access(register, write.copied())
        .unwrap_or_else(|violation| {
            crate::report(&format!("{violation}: PMR {register:#x}, {write:x?}"));
            0
        })
}

#[unsafe(no_mangle)]
extern "C" fn met_e500_interrupts(monitor: &Monitor) -> bool {
    monitor.interrupts()
}

/// Returns zero if time makes no counter overflow.
#[unsafe(no_mangle)]
extern "C" fn met_e500_headroom(monitor: &Monitor) -> u32 {
    monitor.headroom().unwrap_or(0)
}
