// SPDX-License-Identifier: GPL-2.0

//! Commands the hardware models from the guest's shell.

use guest::{model, Pmu};
use models::{control::Command, Kind, Soc};

const USAGE: &str = "usage: board busy                     give the common events plausible rates
       board rate PMU EVENT HZ        make an event happen steadily
       board inject PMU EVENT COUNT   make it happen now
       board total PMU EVENT          print how often it has happened
       board accesses PMU             print the number of register accesses
       board reset PMU                clear the registers without warning";

fn number(word: &str) -> Result<u64, String> {
    word.strip_prefix("0x")
        .map_or(word.parse(), |hex| u64::from_str_radix(hex, 16))
        .map_err(|_| format!("'{word}' is not a number"))
}

fn pmu(name: &str) -> Result<Pmu, String> {
    model::pmus()
        .into_iter()
        .find(|pmu| pmu.spec.name == name)
        .ok_or(format!("this board has no '{name}'"))
}

/// Events and their rates in millions a second.
fn plausible_rates(kind: Kind) -> &'static [(u64, u64)] {
    match kind {
        Kind::Dsu { .. } => &[
            (0x11, 1800),
            (0x1d, 1800),
            (0x19, 96),
            (0x60, 72),
            (0x61, 24),
            (0x2b, 120),
            (0x2a, 18),
            (0x2c, 6),
        ],
        Kind::Marvell(_) => &[(101, 18), (100, 6), (1, 24), (2, 6), (3, 18)],
        Kind::Hisi(_) => &[(0, 40), (1, 20), (2, 10)],
        Kind::Soc(Soc::Dfi) => &[
            (3, 9),
            (4, 3),
            (5, 9),
            (6, 3),
            (7, 9),
            (8, 3),
            (9, 9),
            (10, 3),
        ],
        Kind::Soc(Soc::Imx8) => &[(0x2a, 72), (0x2b, 24), (0x35, 18), (0x38, 6)],
        Kind::Soc(Soc::Meson) => &[(1, 72), (2, 24)],
        Kind::Soc(Soc::Tad) => &[(0x1, 120), (0x1c, 18), (0x1f, 102)],
    }
}

fn run(arguments: &[&str]) -> Result<(), String> {
    match *arguments {
        ["busy"] => {
            for pmu in model::pmus() {
                plausible_rates(pmu.kind())
                    .iter()
                    .for_each(|&(event, millions)| pmu.set_rate(event, millions * 1_000_000));
            }
        }
        ["rate", name, event, rate] => pmu(name)?.set_rate(number(event)?, number(rate)?),
        ["inject", name, event, count] => pmu(name)?.inject(number(event)?, number(count)?),
        ["total", name, event] => println!("{}", pmu(name)?.total(number(event)?)),
        ["accesses", name] => println!("{}", pmu(name)?.ask(Command::Accesses)),
        ["reset", name] => pmu(name)?.reset(),
        _ => return Err(USAGE.into()),
    }
    Ok(())
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let Err(message) = run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        eprintln!("{message}");
        std::process::exit(2);
    }
}
