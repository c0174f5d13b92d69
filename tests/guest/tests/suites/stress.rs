// SPDX-License-Identifier: GPL-2.0

//! Everything at once, on the debug kernel.

use crate::{assert_exact, assert_no_leaks};
use fastrand::Rng;
use guest::{
    attr::{Attr, Flag},
    lab::{try_insmod, try_rmmod},
    met::ROOT,
    model::{self, DEVICES},
    perf::{self, reading_group},
    situations,
    system::{cpu_count, read, sleep_ms, try_write},
    trace::TOP,
    Event, Lab,
};
use models::control::Command;
use std::{
    fs,
    io::{Read, Write},
    os::unix::fs::OpenOptionsExt,
    process,
    sync::RwLock,
    time::{Duration, Instant},
};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name)
        .ok()
        .and_then(|value| value.parse().ok())
        .unwrap_or(default)
}

fn pick<'a, T>(random: &mut Rng, choices: &'a [T]) -> &'a T {
    &choices[random.usize(..choices.len())]
}

fn number_in(path: String) -> Option<u32> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

fn random_attr(random: &mut Rng, perf_type: u32, is_ours: bool) -> Option<Attr> {
    let mut attr = match random.u8(..12) {
        0 => reading_group(perf::cpu_clock(), 20_000_000),
        1 => {
            let id = number_in(format!(
                "{TOP}/events/{}/id",
                pick(random, &["met/mp_dsu", "timer/hrtimer_start"])
            ))?;
            reading_group(perf::attr(2, [id.into(), 0, 0]), 10)
        }
        // The C driver would write any code to the hardware, which the model objects to.
        2 if is_ours => perf::attr(
            perf_type,
            [random.u64(..) >> random.u8(..64), random.u64(..2), 0],
        ),
        _ => perf::attr(
            perf_type,
            [
                *pick(
                    random,
                    &[0x11, 0x19, 0x1d, 0x2a, 0x2b, 0x2c, 1, 2, 3, 4, 5, 100, 101],
                ),
                0,
                0,
            ],
        ),
    };
    attr.set(Flag::Pinned, random.u8(..6) == 0);
    attr.set(Flag::Disabled, random.u8(..4) == 0);
    attr.set(Flag::Exclusive, random.u8(..30) == 0);
    attr.set(Flag::Inherit, random.u8(..10) == 0);
    Some(attr)
}

/// Each of these does a short round of one kind of thing, and returns how much of it succeeded.
fn use_perf(random: &mut Rng) -> Option<usize> {
    let pmu = pick(random, &model::pmus()).name();
    let (perf_type, home) = (
        number_in(format!("{DEVICES}/{pmu}/type"))?,
        number_in(format!("{DEVICES}/{pmu}/cpumask"))?,
    );
    let (mut events, mut done) = (Vec::<Event>::new(), 0);
    for _ in 0..random.u8(..40) {
        let index = random.usize(..events.len() + 1);
        let succeeded = match (random.u8(..8), events.get(index)) {
            (0, Some(event)) => event.enable(random.bool()),
            (1, Some(event)) => event.reset(),
            (2 | 3, Some(event)) => !event.words().is_empty(),
            (4, Some(_)) => !events.swap_remove(index).words().is_empty(),
            (_, leader) => {
                let cpu = if random.u8(..8) == 0 {
                    random.i32(-1..5)
                } else {
                    home as i32
                };
                // With a C driver, joining a group that has moved deadlocks kernels up to 6.1.
                let is_ours = !pmu.starts_with("arm_");
                let opened = Event::open_raw(
                    random_attr(random, perf_type, is_ours)?,
                    -1,
                    cpu,
                    leader.filter(|_| random.bool() && is_ours),
                );
                opened.map(|event| events.push(event)).is_ok()
            }
        };
        done += usize::from(succeeded);
    }
    Some(done)
}

fn use_tree(random: &mut Rng) -> Option<usize> {
    let writes: &[(&str, &[&str])] = &[
        (
            "dsu",
            &[
                "",
                "l3d_cache",
                "cycles,0x2a,0x2b,0x2c,0x19,0x1d,0x60",
                "bad",
            ],
        ),
        ("ddr", &["", "ddr_ddr_reads", "1,2,3,4,5,6,7,8,100,101"]),
        ("cpu", &["", "0xff", "1-2:0x11"]),
        ("extra", &["", "0x11", "0x11,0x19/label=x"]),
        ("pmu/dsu/argu", &["0x61", "0x2b"]),
        ("pmu/ddr/mode", &["0", "1"]),
        ("pmu/ddr/polling_ms", &["0", "30"]),
        (
            "pmu/extra/perf_type",
            &["auto", "dsu", "ddr", "arm_dsu", "=ddr_1", "armv8_pmuv3"],
        ),
        ("run", &["1", "1", "0", "-1"]),
        ("sample_rate", &["0", "50", "200", "100000", "100", "100"]),
        ("flush", &["1"]),
        ("new_device", &["extra ddr", "extra armv8_pmuv3"]),
        ("delete_device", &["extra"]),
        ("../../module/met/parameters/poll_period_sec", &["1", "100"]),
    ];
    let (file, texts) = pick(random, writes);
    let _ = fs::read(format!(
        "{ROOT}/{}",
        pick(
            random,
            &[
                "run",
                "pmu/dsu/header",
                "pmu/cpu/help",
                "pmu/extra/stats",
                "last_error"
            ]
        )
    ));
    try_write(
        format!("{ROOT}/{file}"),
        format!("{}\n", pick(random, texts)),
    )
    .ok()
    .map(|()| 1)
}

fn use_tracers(random: &mut Rng) -> Option<usize> {
    let (tracer, events) = (
        pick(random, &["", "/instances/stress"]),
        pick(random, &["met", "met_tracks", "met/mp_ddr"]),
    );
    try_write(
        format!("{TOP}{tracer}/events/{events}/enable"),
        pick(random, &["0", "1"]),
    )
    .ok()
    .map(|()| 1)
}

/// Ends with a plain close, or with a kill of the last process that has the file.
fn use_recorder(random: &mut Rng) -> Option<usize> {
    let commands = [
        "add dsu l3d_cache,0x2a",
        "add dsu 0x60,0x61,0x62",
        "add dsu {0x60,0x61,0x62},{0x63,0x64},0x29,0x2c,0x19",
        "add ddr 1,2,101",
        "add ddr_1 1,2,3,4,5,6,7,8,9,10",
        "add cpu 0xff,instructions/exclude=k",
        "rate 0",
        "rate 100",
        "rate 100000",
        "version 3",
        "version 4",
        "version 4",
        "sched",
        "markers",
        "start",
        "start",
        "stop",
    ];
    let mut options = fs::File::options();
    let options = options
        .read(true)
        .write(true)
        .custom_flags(libc::O_NONBLOCK);
    let (mut device, mut done) = (options.open("/dev/met").ok()?, 0);
    device.write_all(b"rate 200").ok()?;
    for _ in 0..random.u8(..30) {
        let mut bytes = vec![0; 1 << random.u8(..18)];
        done += usize::from(match random.u8(..8) {
            0 => {
                random.fill(&mut bytes);
                device.write(&bytes).is_ok()
            }
            1 | 2 => device.read(&mut bytes).is_ok(),
            3 => try_write(format!("{TOP}/trace_marker"), "stress").is_ok(),
            _ => device.write(pick(random, &commands).as_bytes()).is_ok(),
        });
    }
    if random.bool() {
        let reader = process::Command::new("sleep")
            .arg("100")
            .stdin(device)
            .spawn();
        let mut reader = reader.ok()?;
        sleep_ms(random.u64(..200));
        reader.kill().and_then(|()| reader.wait()).ok()?;
    }
    Some(done)
}

fn use_hotplug(random: &mut Rng) -> Option<usize> {
    sleep_ms(random.u64(..200));
    let file = format!(
        "/sys/devices/system/cpu/cpu{}/online",
        random.u32(..cpu_count())
    );
    try_write(file, pick(random, &["0", "1", "1"]))
        .ok()
        .map(|()| 1)
}

fn use_hardware(random: &mut Rng) -> Option<usize> {
    sleep_ms(random.u64(..20));
    let pmus = model::pmus();
    let pmu = pick(random, &pmus);
    match random.u8(..100) {
        0 => _ = pmu.ask(Command::Reset),
        _ => pmu.inject(*pick(random, &[0x2b, 0x2a, 1, 101]), 1 << random.u8(..49)),
    }
    Some(1)
}

/// Mostly fails while the others are busy, which is the point.
fn use_modules(random: &mut Rng) -> Option<usize> {
    sleep_ms(random.u64(..100));
    let _ = try_write("/sys/bus/platform/drivers/met-dsu/unbind", "dsu-pmu-0");
    let _ = try_rmmod("met");
    try_insmod("met", "").ok().map(|()| 1)
}

/// Reloads with the other users held off, sometimes behind the C driver of the DSU.
fn reload(random: &mut Rng) {
    let _ = try_write(format!("{ROOT}/run"), "-1");
    let _ = try_rmmod("met");
    let _ = try_rmmod("arm_dsu_pmu");
    if random.u8(..4) == 0 {
        guest::system::set_online(0..cpu_count(), true);
        let _ = try_insmod("arm_dsu_pmu", "");
    }
    let _ = try_insmod("met", "");
}

#[test]
fn everything_at_once() {
    let (seed, seconds) = (setting("STRESS_SEED", 1), setting("STRESS_SECONDS", 60));
    let lab = Lab::new();
    let (end, turn) = (
        Instant::now() + Duration::from_secs(seconds),
        RwLock::new(()),
    );
    guest::Tracer::instance("stress");
    lab.power_down_in_idle();

    let users = [
        use_perf,
        use_perf,
        use_tree,
        use_tree,
        use_tracers,
        use_recorder,
        use_hotplug,
        use_hardware,
        use_modules,
    ];
    let (done, reloads) = std::thread::scope(|scope| {
        let threads = users.iter().zip(0..).map(|(user, index)| {
            let (mut random, turn) = (Rng::with_seed(seed * 100 + index), &turn);
            // However slow the host is, all but the one that should fail get something done.
            let (mut done, least) = (0, usize::from(index < 8));
            scope.spawn(move || {
                while Instant::now() < end || done < least {
                    let _shared = turn.read();
                    done += user(&mut random).unwrap_or(0);
                }
                done
            })
        });
        let threads: Vec<_> = threads.collect();

        let (mut random, mut reloads) = (Rng::with_seed(seed), 0);
        while Instant::now() < end {
            sleep_ms(random.u64(2000..8000));
            let _alone = turn.write();
            reload(&mut random);
            reloads += 1;
        }
        (
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .collect::<Vec<_>>(),
            reloads,
        )
    });
    println!("seed {seed}, {seconds} s: operations by thread {done:?}, {reloads} reloads");
    assert!(read("/proc/lockdep_stats")
        .lines()
        .any(|row| row.split_whitespace().eq(["debug_locks:", "1"])));

    drop(lab);
    let lab = Lab::new();
    assert_exact(&lab, &lab.pmus, situations::ordinary);
    lab.unload();
    assert_no_leaks();
}
