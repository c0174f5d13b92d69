// SPDX-License-Identifier: GPL-2.0

//! A device's files: its selection at the top of the tree, and its directory below `pmu`.

use super::{
    device::{Cycle, Device, PmuChoice},
    failure::{Failure, Outcome},
    input::{number, store},
    sampler::Sampler,
    target::Target,
    targets, terms,
};
use crate::{
    counting::{Config, Group, Set},
    pmu,
    rust::{
        cpu::CpusLocked,
        perf::{self, BusPmu},
        sysfs::{self, Contents, Directory, File},
        trace::SampleEvent,
    },
    text::{decimal, display, Text},
};
use core::fmt::{self, Write};
use kernel::{prelude::*, static_lock_class, str::CString, sync::Arc};

/// An hour.
const MAX_POLLING_MS: u32 = 3_600_000;

/// The room for events in `help`, which has to fit a page.
const HELP_EVENT_BYTES: usize = 3500;

#[derive(Clone, Copy)]
enum Kind {
    Selection,
    Argu,
    Mode,
    PollingMs,
    PerfType,
    Header,
    Help,
    Stats,
}

const DIRECTORY_FILES: [(&CStr, Kind); 7] = [
    (c"argu", Kind::Argu),
    (c"mode", Kind::Mode),
    (c"polling_ms", Kind::PollingMs),
    (c"perf_type", Kind::PerfType),
    (c"header", Kind::Header),
    (c"help", Kind::Help),
    (c"stats", Kind::Stats),
];

/// A device and its files, which are there until this is dropped.
pub(super) struct DeviceFiles {
    sampler: Arc<Sampler>,
    id: u64,
    files: KVec<File>,
}

impl DeviceFiles {
    pub(super) fn new(
        sampler: &Arc<Sampler>,
        name: &str,
        pmus: PmuChoice,
        top: &Directory,
        pmu: &Directory,
    ) -> Outcome<Self> {
        let id = sampler.add_device(name, pmus)?;
        let mut this = Self {
            sampler: sampler.clone(),
            id,
            files: KVec::new(),
        };

        let name = CString::try_from_fmt(format_args!("{name}"))?;
        let directory = pmu.subdirectory(&name)?;
        let inner = DIRECTORY_FILES.map(|(name, kind)| (&directory, name, kind));
        for (directory, name, kind) in
            Iterator::chain(inner.into_iter(), [(top, &*name, Kind::Selection)])
        {
            let contents = DeviceFile {
                sampler: sampler.clone(),
                id,
                kind,
            };
            this.files.push(
                directory.file(name, static_lock_class!(), contents)?,
                GFP_KERNEL,
            )?;
        }
        Ok(this)
    }

    pub(super) fn id(&self) -> u64 {
        self.id
    }
}

impl Drop for DeviceFiles {
    fn drop(&mut self) {
        self.files.clear();
        self.sampler.remove_device(self.id);
    }
}

struct DeviceFile {
    sampler: Arc<Sampler>,
    id: u64,
    kind: Kind,
}

impl DeviceFile {
    /// Passes the first of the device's PMUs to `take`.
    fn with_first_pmu<R>(&self, device: &Device, take: impl FnOnce(&BusPmu<'_>) -> R) -> Option<R> {
        let (mut take, mut result) = (Some(take), None);
        let _ = self.sampler.bus.for_each(|pmu| {
            if let Some(take) = take.take_if(|_| device.settings.pmus.includes(pmu)) {
                result = Some(take(pmu));
            }
            Outcome::Ok(())
        });
        result
    }

    /// Writes MET's description of the columns.
    #[inline(never)]
    fn show_header(
        &self,
        out: &mut dyn Write,
        device: &mut Device,
        cpus: &CpusLocked,
    ) -> fmt::Result {
        if !device.settings.is_selected() {
            return Ok(());
        }
        if device.cycle == Cycle::Stopped && sysfs::caller_is_root() {
            device.cycle = Cycle::Reported;
        }
        let targets = targets::of(&self.sampler.bus, &device.settings, cpus);
        let Ok(targets) = targets else { return Ok(()) };

        fn codes(target: &Target) -> impl fmt::Display + '_ {
            display(|f| {
                target
                    .columns
                    .iter()
                    .try_for_each(|column| write!(f, ",{:#x}", column.code))
            })
        }
        let (name, event) = (&device.name, device.sample_event());
        writeln!(
            out,
            "# mp_{}: pmu_value1, ...",
            if event == SampleEvent::Pmu {
                "pmu"
            } else {
                name
            }
        )?;
        if event == SampleEvent::Cpu {
            return targets.iter().try_for_each(|target| {
                let cpu = target.cpu.unwrap_or_default();
                writeln!(
                    out,
                    "met-info [000] 0.0: met_cpu_header_v2: {cpu}{}",
                    codes(target)
                )
            });
        }
        let capitals = display(|f| {
            name.chars()
                .try_for_each(|letter| f.write_char(letter.to_ascii_uppercase()))
        });
        targets.first().map_or(Ok(()), |target| {
            writeln!(
                out,
                "met-info [000] 0.0: met_{name}_pmu_header: {capitals}{}",
                codes(target)
            )
        })
    }

    fn show_help(&self, out: &mut dyn Write, device: &Device) -> fmt::Result {
        let cpus = if device.default_pmus == PmuChoice::Cores {
            "[CPU_LIST:]"
        } else {
            ""
        };
        writeln!(
            out,
            "  --{}={cpus}EVENT[,EVENT]...  select events by name or number",
            device.name
        )?;
        self.with_first_pmu(device, |pmu| Self::show_events(out, pmu))
            .unwrap_or_else(|| writeln!(out, "  no PMU is there for it"))
    }

    #[inline(never)]
    fn show_events(out: &mut dyn Write, pmu: &BusPmu<'_>) -> fmt::Result {
        let direct = pmu::find(pmu.name());
        let (mut counters, mut room, mut unlisted) = (Set::EMPTY, HELP_EVENT_BYTES, 0);
        writeln!(out, "  events of {}:", pmu.name())?;
        // Names with a dot are the scales and units of other events.
        for name in pmu
            .names(perf::SysfsGroup::Events)
            .filter(|name| !name.contains('.'))
        {
            let config = terms::resolve(name, pmu)
                .ok()
                .and_then(|resolved| resolved.attr.plain_config());
            if let Some((pmu, config)) = direct.as_ref().zip(config) {
                counters = counters | counters_for(&**pmu, &config);
            }
            let code = display(|f| config.map_or(Ok(()), |config| write!(f, " {:#x}", config[0])));
            let line = Text::<128>::new(format_args!("    {name}{code}\n"));
            match line.and_then(|line| Some((line, room.checked_sub(line.len())?))) {
                Some((line, left)) => (room, ()) = (left, out.write_str(&line)?),
                None => unlisted += 1,
            }
        }
        if unlisted > 0 {
            writeln!(out, "    and {unlisted} more: see perf list")?;
        }
        match direct {
            Some(_) => writeln!(out, "  counters: {}", counters.size()),
            None => writeln!(out, "  counters: as many as its driver grants"),
        }
    }
}

/// Those that can count an event. A group is too large to share a frame with the help's text.
#[inline(never)]
fn counters_for(pmu: &dyn pmu::Direct, config: &Config) -> Set {
    pmu.admit(&mut Group::default(), config).unwrap_or_default()
}

impl Contents for DeviceFile {
    fn mode(&self) -> u16 {
        match self.kind {
            Kind::Header | Kind::Help | Kind::Stats => 0o444,
            _ => 0o644,
        }
    }

    fn show(&self, out: &mut dyn Write) -> fmt::Result {
        self.sampler.control(|state, cpus| {
            let client = &mut state.client;
            let Ok(index) = client.index_of(self.id) else {
                return Ok(());
            };
            let device = &mut client.devices[index];
            match self.kind {
                Kind::Selection => writeln!(out, "{}", device.settings.selection()),
                Kind::Argu => writeln!(out, "{}", -i32::from(device.argu_failed)),
                Kind::Mode => writeln!(out, "{}", u8::from(device.settings.enabled)),
                Kind::PollingMs => writeln!(out, "{}", device.settings.polling_ms),
                Kind::PerfType => {
                    writeln!(
                        out,
                        "{}",
                        self.with_first_pmu(device, |pmu| pmu.type_number() as i32)
                            .unwrap_or(-1)
                    )
                }
                Kind::Header => self.show_header(out, device, cpus),
                Kind::Help => self.show_help(out, device),
                Kind::Stats => {
                    let (mut stats, active) =
                        (device.stats, u8::from(device.cycle == Cycle::Sampling));
                    client.for_each_stream(|stream| {
                        if stream.device == self.id {
                            stats += stream.stats();
                        }
                    });
                    let [samples, missed, gaps] =
                        [stats.samples, stats.missed, stats.gaps].map(decimal);
                    writeln!(
                        out,
                        "samples={samples} missed={missed} gaps={gaps} active={active}"
                    )
                }
            }
        })
    }

    fn store(&self, bytes: &[u8]) -> Result {
        let (sampler, id) = (&self.sampler, self.id);
        let result = store(sampler, bytes, |text| match self.kind {
            Kind::Selection => sampler.select(id, text, false),
            Kind::Argu => sampler.select(id, text, true),
            Kind::Mode => sampler.edit(id, |_, settings, _| {
                number("mode", text, 1).map(|mode| settings.enabled = mode == 1)
            }),
            Kind::PollingMs => sampler.edit(id, |_, settings, _| {
                number("polling_ms", text, MAX_POLLING_MS).map(|ms| settings.polling_ms = ms)
            }),
            Kind::PerfType => sampler.point(id, text),
            Kind::Header | Kind::Help | Kind::Stats => Err(Failure::from(EPERM)),
        });
        if let Kind::Argu = self.kind {
            let mut state = sampler.state.lock();
            state
                .client
                .devices
                .iter_mut()
                .filter(|device| device.id == id)
                .for_each(|device| device.argu_failed = result.is_err());
        }
        result
    }
}
