// SPDX-License-Identifier: GPL-2.0

//! Prints what the lab needs to boot a board: `describe-board NAME machine|firmware [CPU_COUNT]`.

use models::{catalog::Firmware, firmware, Kind, Spec};

const USAGE: &str = "usage: describe-board NAME machine|firmware [CPU_COUNT]";

/// Fails if the description of `spec` cannot fit a machine with `cpu_count` CPUs.
fn check_cpu_count(spec: &Spec, cpu_count: u32) -> Result<(), String> {
    let dsus = spec
        .units
        .iter()
        .filter(|unit| matches!(unit.kind, Kind::Dsu { .. }));
    let minimum = dsus.map(|dsu| dsu.cpus.end).max().unwrap_or(1);
    if !spec.mixed_cores.is_empty() && cpu_count != spec.cpus {
        Err(format!(
            "a board with mixed cores needs its {} CPUs, got {cpu_count}",
            spec.cpus
        ))
    } else if cpu_count < minimum {
        Err(format!(
            "the board's DSUs need at least {minimum} CPUs, got {cpu_count}"
        ))
    } else {
        Ok(())
    }
}

fn main() -> Result<(), String> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, part, rest @ ..] = &arguments[..] else {
        return Err(USAGE.into());
    };
    let spec = Spec::named(name).ok_or(format!("there is no board named '{name}'"))?;
    let cpu_count = rest.first().map_or(Ok(spec.cpus), |count| count.parse());
    let cpu_count = cpu_count.map_err(|_| USAGE)?;
    check_cpu_count(&spec, cpu_count)?;
    match (part.as_str(), spec.firmware == Firmware::Acpi) {
        ("machine", is_acpi) => println!(
            "{cpu_count} {} {is_acpi} {}",
            spec.cpu_type,
            !spec.mixed_cores.is_empty()
        ),
        (_, true) => println!("{}", firmware::acpi(&spec)),
        (_, false) => println!("{}", firmware::device_tree(&spec, cpu_count)),
    }
    Ok(())
}
