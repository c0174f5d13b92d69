// SPDX-License-Identifier: GPL-2.0

//! Files, commands, CPUs and power, as a user reaches them.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
    process::Command,
    time::Duration,
};

/// A file's text, without the final newline.
pub fn read(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    let text =
        fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    text.strip_suffix('\n').unwrap_or(&text).to_owned()
}

/// Writes to a file that exists, and returns the errno if that fails.
pub fn try_write(path: impl AsRef<Path>, text: impl AsRef<[u8]>) -> Result<(), i32> {
    File::options()
        .write(true)
        .open(path)
        .and_then(|mut file| file.write_all(text.as_ref()))
        .map_err(errno)
}

/// Does what `echo` does.
#[track_caller]
pub fn write(path: impl AsRef<Path>, text: impl std::fmt::Display) {
    let path = path.as_ref();
    if let Err(errno) = try_write(path, format!("{text}\n")) {
        let cause = fs::read_to_string("/sys/kernel/met/last_error").unwrap_or_default();
        panic!(
            "echo {text} > {}: errno {errno}; last_error: {cause}",
            path.display()
        );
    }
}

pub fn errno(error: io::Error) -> i32 {
    error.raw_os_error().unwrap_or(0)
}

/// The sorted names in a directory.
pub fn list(path: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries
        .map(|entry| entry.file_name().to_string_lossy().into())
        .collect();
    names.sort();
    names
}

/// Runs a shell command, and returns its output and errors together.
pub fn try_shell(command: &str) -> Result<String, String> {
    let output = Command::new("bash")
        .args(["-o", "pipefail", "-c", &format!("exec 2>&1; {command}")])
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() {
        Ok(text)
    } else {
        Err(text)
    }
}

#[track_caller]
pub fn shell(command: &str) -> String {
    try_shell(command).unwrap_or_else(|output| panic!("{command}: {output}"))
}

pub fn sleep_ms(ms: u64) {
    std::thread::sleep(Duration::from_millis(ms));
}

pub fn cpu_count() -> u32 {
    read("/sys/devices/system/cpu/possible")
        .rsplit('-')
        .next()
        .unwrap()
        .parse::<u32>()
        .unwrap()
        + 1
}

fn online_file(cpu: u32) -> String {
    format!("/sys/devices/system/cpu/cpu{cpu}/online")
}

pub fn is_online(cpu: u32) -> bool {
    fs::read_to_string(online_file(cpu)).map_or(true, |state| state.trim() == "1")
}

pub fn set_online(cpus: impl IntoIterator<Item = u32>, online: bool) {
    for cpu in cpus.into_iter().filter(|&cpu| is_online(cpu) != online) {
        write(online_file(cpu), u8::from(online));
    }
}

/// Keeps the calling thread on one CPU.
pub fn pin_to_cpu(cpu: u32) {
    // SAFETY: A zeroed set is empty, and the call gets its true size.
    let result = unsafe {
        let mut set = std::mem::zeroed();
        libc::CPU_SET(cpu as usize, &mut set);
        libc::sched_setaffinity(0, size_of_val(&set), &set)
    };
    assert_eq!(result, 0, "cannot run on CPU {cpu}");
}

/// Runs `work` on one CPU.
pub fn on_cpu<R: Send>(cpu: u32, work: impl FnOnce() -> R + Send) -> R {
    let pinned = move || {
        pin_to_cpu(cpu);
        work()
    };
    std::thread::scope(|scope| scope.spawn(pinned).join().unwrap())
}

/// Runs a loop, which on the boards with core PMUs takes two instructions for each round.
#[inline(always)]
pub fn spin(rounds: u32) {
    #[cfg(target_arch = "arm")]
    // SAFETY: This only counts a register down.
    unsafe {
        std::arch::asm!("2: subs {0}, #1", "bne 2b", inout(reg) rounds => _);
    }
    #[cfg(target_arch = "powerpc")]
    // SAFETY: This only counts a register down.
    unsafe {
        std::arch::asm!("2: addic. {0}, {0}, -1", "bne 2b", inout(reg) rounds => _, out("cr0") _, out("xer") _);
    }
    #[cfg(not(any(target_arch = "arm", target_arch = "powerpc")))]
    (0..rounds).for_each(|round| _ = std::hint::black_box(round));
}

/// Runs `work` as a user without privileges.
pub fn as_nobody<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    let demoted = move || {
        // SAFETY: The raw call changes only this thread, which ends with the work.
        assert_eq!(
            unsafe { libc::syscall(libc::SYS_setresuid, 65534, 65534, 65534) },
            0
        );
        work()
    };
    std::thread::scope(|scope| scope.spawn(demoted).join().unwrap())
}

/// Suspends for a second or two: `deep` to RAM, or `s2idle`.
pub fn suspend(kind: &str) {
    write("/sys/power/mem_sleep", kind);
    write("/sys/class/rtc/rtc0/wakealarm", 0);
    write("/sys/class/rtc/rtc0/wakealarm", "+2");
    write("/sys/power/state", "mem");
}

/// How many hrtimers of the module are armed.
pub fn armed_timers() -> usize {
    const CALLBACK: &str = "met_timer_expire";
    assert!(
        read("/proc/kallsyms").contains(CALLBACK),
        "the timers' callback is not in kallsyms"
    );
    // A timer that is armed anew during a read is listed twice or not at all.
    let mut counts = [(); 5].map(|()| read("/proc/timer_list").matches(CALLBACK).count());
    counts.sort_unstable();
    counts[2]
}

/// How many interrupts the handlers of that name have had.
pub fn interrupt_count(name: &str) -> u64 {
    let table = read("/proc/interrupts");
    let rows = table.lines().filter(|line| line.ends_with(name));
    rows.flat_map(|line| {
        line.split_whitespace()
            .skip(1)
            .map_while(|count| count.parse::<u64>().ok())
    })
    .sum()
}
