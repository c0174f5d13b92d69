// SPDX-License-Identifier: GPL-2.0

//! The command `add`, which gives a recording a device for some PMUs, or that device more events.

use super::Recorder;
use crate::{
    met::{
        client::Client,
        control::is_exact,
        device::{Device, PmuChoice, Settings},
        failure::{failure, Outcome},
        selection, targets,
    },
    rust::cpu::CpusLocked,
    text::{display, Name},
};
use kernel::{prelude::*, str::CString};

/// The most PMUs or families of one recording.
const MAX_DEVICES: usize = 256;

const ALL_CORES: &str = "cpu";

impl Recorder {
    pub(super) fn add(&self, (word, events): (&str, &str)) -> Outcome {
        self.control(|client, cpus| {
            let (name, pmus) = self.choose(word)?;
            let known = client
                .devices
                .iter_mut()
                .find(|it| it.settings.pmus == pmus);
            if let Some(device) = known {
                return self.extend(&name, &mut device.settings, events, cpus);
            }
            self.check_room(client, &name, &pmus)?;
            let mut device = Device::new(client.devices.len() as u64, name, pmus);
            (device.settings.enabled, device.settings.may_rotate) = (true, true);
            self.extend(&name, &mut device.settings, events, cpus)?;
            Ok(client.devices.push(device, GFP_KERNEL)?)
        })
    }

    fn choose(&self, word: &str) -> Outcome<(Name, PmuChoice)> {
        if word.eq_ignore_ascii_case(ALL_CORES) {
            return Ok((Name::new(ALL_CORES).ok_or(EINVAL)?, PmuChoice::Cores));
        }
        let (name, _) = self.sampler.find_pmu(word)?;
        Ok(match is_exact(word, &name) {
            true => (name, PmuChoice::Instance(name)),
            false => (name, PmuChoice::Named(name)),
        })
    }

    /// A PMU has one stream for each CPU, so it can be in only one device.
    fn check_room(&self, client: &Client, name: &str, pmus: &PmuChoice) -> Outcome {
        if client.devices.len() == MAX_DEVICES {
            return Err(failure!(
                ENOSPC,
                "{name} is past the limit of {MAX_DEVICES} PMUs or families"
            ));
        }
        self.sampler.bus.for_each(|pmu| {
            let mut others = client.devices.iter();
            match pmus.includes(pmu) && others.any(|it| it.settings.pmus.includes(pmu)) {
                true => Err(failure!(
                    EEXIST,
                    "{} has been added already, by another name",
                    pmu.name()
                )),
                false => Ok(()),
            }
        })
    }

    /// Adds `events` to the selection, if each of their groups can count.
    #[inline(never)]
    fn extend(
        &self,
        name: &str,
        settings: &mut Settings,
        events: &str,
        cpus: &CpusLocked,
    ) -> Outcome {
        let (bus, mut items) = (&self.sampler.bus, KVVec::new());
        let mut new = settings.try_clone()?;
        targets::items(settings.selection(), true, &mut items)?;
        let known = items.len();
        targets::items(events, self.sampler.samples_cores(&new.pmus)?, &mut items)?;
        if items.len() == known {
            return Err(failure!(EINVAL, "{name} is given no event"));
        }
        let text_from = |first: usize| {
            let items = display(|f| selection::write(f, items[first..].iter().copied()));
            CString::try_from_fmt(format_args!("{items}"))
        };

        new.set_selection(Some(text_from(known)?));
        let (targets, left_out) = targets::negotiate(bus, &mut new, cpus)?;
        for target in &targets {
            (target.groups()).try_for_each(|group| target.try_out(group, cpus))?;
        }
        let mut refusals = core::mem::take(&mut new.refusals);
        for refusal in &settings.refusals {
            refusals.push(*refusal, GFP_KERNEL)?;
        }
        new.set_selection(Some(text_from(0)?));
        (new.refusals, new.is_negotiated) = (refusals, true);

        drop(items);
        *settings = new;
        left_out.inspect(|causes| self.tell(causes));
        Ok(())
    }
}
