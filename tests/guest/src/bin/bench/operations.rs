// SPDX-License-Identifier: GPL-2.0

//! The cost of single operations, with their system calls.

use crate::{row, RUNS};
use guest::{
    met::{codes, record, set},
    perf::attr,
    system::sleep_ms,
    Driver, Event, Lab, Pmu,
};
use models::{control::Command, Kind};

const REPEATS: u32 = 200;

/// Instructions, barriers and register accesses.
type Cost = [f64; 3];

/// The cheapest of several batches, which is one that no timer tick fell into, if any.
fn measure(pmu: &Pmu, mut operation: impl FnMut()) -> Cost {
    let totals = || {
        [Command::Instructions, Command::Barriers, Command::Accesses]
            .map(|what| pmu.ask(what) as f64)
    };
    let mut batch = |repeats| {
        let before = totals();
        (0..repeats).for_each(|_| operation());
        let after = totals();
        [0, 1, 2].map(|index| after[index] - before[index])
    };
    let mut cheapest = |repeats| {
        (0..4 * RUNS)
            .map(|_| batch(repeats))
            .min_by(|one, other| one[0].total_cmp(&other[0]))
            .unwrap()
    };
    let (full, empty) = (cheapest(REPEATS), cheapest(0));
    [0, 1, 2].map(|index| (full[index] - empty[index]) / f64::from(REPEATS))
}

fn costs(pmu: &Pmu, all: bool) -> Vec<(&'static str, Cost)> {
    let mut buffer = [0; 512];
    let fixed: &[u64] = match pmu.kind() {
        Kind::Marvell(_) => &[100, 101],
        _ => &[],
    };
    let events = [&pmu.kind().events()[..pmu.kind().counters()], fixed].concat();
    events
        .iter()
        .for_each(|&event| pmu.set_rate(event, 50_000_000));

    let group = Event::group(pmu, &events);
    let mut costs = vec![(
        "read of a full group",
        measure(pmu, || _ = group[0].read_into(&mut buffer)),
    )];
    drop(group);
    let event = Event::open(pmu, pmu.event());
    costs.push((
        "read of one event",
        measure(pmu, || _ = event.read_into(&mut buffer)),
    ));
    if all {
        costs.push((
            "disable and enable",
            measure(pmu, || _ = [false, true].map(|on| event.enable(on))),
        ));
        drop(event);
        let attr = attr(pmu.perf_type(), [pmu.event(), 0, 0]);
        costs.push((
            "open and close",
            measure(pmu, || drop(Event::open_raw(attr, -1, 0, None).unwrap())),
        ));
    }
    costs
}

pub fn against_c_drivers(all: bool) {
    let [theirs, ours] = [Driver::Upstream, Driver::Met].map(|driver| {
        let lab = Lab::with(driver);
        // The board with every operation has the first kinds already.
        let is_wanted = |pmu: &&Pmu| {
            all || !(pmu.is_dsu() || pmu.kind() == Kind::Marvell(models::catalog::Marvell::Cn10k))
        };
        lab.kinds()
            .into_iter()
            .filter(is_wanted)
            .map(|pmu| (pmu.kind(), costs(pmu, all)))
            .collect::<Vec<_>>()
    });
    for ((kind, ours), (_, theirs)) in ours.into_iter().zip(theirs) {
        let name = match kind {
            Kind::Dsu { .. } => "DSU".into(),
            Kind::Marvell(variant) => format!("{variant:?}"),
            Kind::Hisi(variant) => format!("{variant:?}"),
            Kind::Soc(variant) => format!("{variant:?}"),
        };
        for ((operation, ours), (_, theirs)) in ours.into_iter().zip(theirs) {
            row(
                &format!("{name}: {operation}"),
                ours[0],
                Some(("C driver", theirs[0], Some(1.1))),
            );
            let verdict = if ours[1].round() <= theirs[1].round()
                && ours[2].round() <= theirs[2].round() + 1.0
            {
                "met"
            } else {
                "MISSED"
            };
            println!(
                "{:<97}{verdict}",
                format!(
                    "    barriers {:.0} against {:.0}, register accesses {:.0} against {:.0}",
                    ours[1], theirs[1], ours[2], theirs[2]
                )
            );
        }
    }
}

/// For comparing two builds of the module.
pub fn figures() {
    let lab = Lab::new();
    for pmu in lab.kinds() {
        for (operation, cost) in costs(pmu, true) {
            println!("figure {}, {operation}: {:.0}", pmu.spec.name, cost[0]);
        }
    }
}

pub fn control_paths() {
    let lab = Lab::idle();
    let pmu = lab.pmu("dsu_0");
    let nap = || measure(pmu, || sleep_ms(2))[0];
    let without = nap();
    lab.load(Driver::Met);
    row(
        "Deep idle, extra with the module loaded",
        nap() - without,
        None,
    );
    let group = Event::group(pmu, &pmu.kind().events()[..6]);
    row(
        "Deep idle, extra with 6 DSU counters running",
        nap() - without,
        None,
    );
    drop(group);

    let selections = [
        "l3d_cache,l3d_cache_refill".into(),
        codes(&pmu.kind().events()[..6]),
    ];
    let write = || {
        measure(pmu, || {
            selections
                .iter()
                .for_each(|selection| set("dsu", selection))
        })[0]
            / 2.0
    };
    row("A selection write", write(), None);
    record(|| row("A selection write while sampling", write(), None));
}
