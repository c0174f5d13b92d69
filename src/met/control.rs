// SPDX-License-Identifier: GPL-2.0

//! What users and tracers can do to the sampler. A change that fails leaves everything as it was.

use super::{
    client::Client,
    device::{Cycle, Device, PmuChoice, Settings},
    failure::{failure, Outcome},
    sampler::{RunState, Sampler, State},
    selection::{self, Item},
    targets::{self, Search},
    terms::Vocabulary,
};
use crate::{
    abi::parse::parse_number,
    rust::{
        cpu::{with_cpus_locked, CpusLocked},
        perf::Nature,
        sysfs::PAGE_SIZE,
        trace::{self, SampleEvent},
    },
    text::{display, quoted, Name},
};
use kernel::{prelude::*, str::CString};

pub(super) const MAX_RATE: u32 = 100_000;

/// The most devices, with the built-in ones.
pub(super) const MAX_DEVICES: usize = 64;

/// Whether `word`, which has led to the PMU `name`, is not just its family.
pub(super) fn is_exact(word: &str, name: &str) -> bool {
    word.eq_ignore_ascii_case(name) || parse_number(word).is_some()
}

impl Sampler {
    /// Works on the state, under all the locks that changing the streams takes.
    pub(super) fn control<R>(&self, work: impl FnOnce(&mut State, &CpusLocked) -> R) -> R {
        with_cpus_locked(|cpus| work(&mut self.state.lock(), cpus))
    }

    pub(super) fn set_met_listeners(&self, count: u32) {
        self.control(|state, cpus| {
            if count < core::mem::replace(&mut state.client.listeners.met, count) {
                Self::note_run_ended(state);
            }
            // The first listener starts sampling, and the last one stops it.
            if count <= 1 {
                self.review_locked(state, cpus);
            }
        });
    }

    pub(super) fn set_tracks_listeners(&self, count: u32) {
        self.control(|state, cpus| {
            state.client.listeners.tracks = count;
            self.review_locked(state, cpus);
        });
    }

    fn note_run_ended(state: &mut State) {
        if state.run == RunState::Started {
            state.run = RunState::Stopped;
            pr_warn!("something else disabled the trace events that 'run' had enabled\n");
        }
    }

    /// The value of `run`. Like the two below, it needs a lock of the caller's around it.
    pub(super) fn run_value(&self) -> i32 {
        // While another tracer listens, the top-level one can leave without notice.
        let is_enabled = trace::is_enabled_at_top();
        let mut state = self.state.lock();
        if !is_enabled {
            Self::note_run_ended(&mut state);
        }
        match state.run {
            RunState::Reset => -1,
            run => (run == RunState::Started && state.client.is_sampling()).into(),
        }
    }

    /// Starts the counters first, so that a failure leaves the tracer untouched.
    pub(super) fn start_run(&self) -> Outcome {
        let outcome = self
            .control(|State { client, .. }, cpus| {
                if !client
                    .devices
                    .iter()
                    .any(|device| device.settings.is_selected())
                {
                    return Err(failure!(EINVAL, "no device has a selection and mode 1"));
                }
                // What has been counted for other tracers is no part of this run.
                client.flush(false, cpus);
                client.listeners.is_forced = true;
                self.reconcile(client, cpus)
            })
            .and_then(|()| {
                trace::enable_at_top(true).map_err(|errno| {
                    let _ = trace::enable_at_top(false);
                    failure!(errno, "cannot enable the trace events: {errno:?}")
                })
            });
        self.control(|state, cpus| {
            state.client.listeners.is_forced = false;
            match outcome {
                Ok(()) => state.run = RunState::Started,
                Err(_) => self.review_locked(state, cpus),
            }
        });
        outcome
    }

    pub(super) fn stop_run(&self, reset: bool) -> Outcome {
        self.control(|state, cpus| {
            state.run = RunState::Stopped;
            state.client.flush(true, cpus);
        });
        trace::enable_at_top(false)?;
        if reset {
            self.control(|state, cpus| {
                state.run = RunState::Reset;
                for device in &mut state.client.devices {
                    device.settings.set_selection(None);
                    (device.settings.enabled, device.argu_failed) = (false, false);
                }
                self.review_locked(state, cpus);
            });
        }
        Ok(())
    }

    pub(super) fn set_rate(&self, rate: u32) {
        self.control(|state, cpus| {
            if core::mem::replace(&mut state.client.rate, rate) != rate {
                state
                    .client
                    .devices
                    .iter_mut()
                    .for_each(|device| device.revision += 1);
                self.review_locked(state, cpus);
            }
        });
    }

    /// Applies `edit` to a device's settings, if they can then be sampled.
    pub(super) fn edit(
        &self,
        id: u64,
        edit: impl FnOnce(&Device, &mut Settings, &CpusLocked) -> Outcome,
    ) -> Outcome {
        self.control(|state, cpus| {
            let (index, is_listened_to) =
                (state.client.index_of(id)?, state.client.is_listened_to());
            let device = &state.client.devices[index];
            let mut settings = device.settings.try_clone()?;
            edit(device, &mut settings, cpus)
                .and_then(|()| self.check_distinct(&state.client, device, &settings))
                .map_err(|failure| failure.of(device.name))?;
            let device = &mut state.client.devices[index];

            let asks_anew = settings.selection() != device.settings.selection()
                || settings.pmus != device.settings.pmus;
            let mut left_out = None;
            if asks_anew || !settings.is_negotiated {
                let is_idle = !(is_listened_to && settings.is_selected());
                left_out = targets::negotiate(&self.bus, &mut settings, cpus)
                    .and_then(|(targets, left_out)| {
                        let mut idle = targets.iter().filter(|_| is_idle);
                        idle.try_for_each(|target| target.try_out(&target.columns, cpus))?;
                        Ok(left_out.map(|causes| causes.of(device.name)))
                    })
                    .map_err(|failure| failure.of(device.name))?;
            }

            let must_start = asks_anew || !device.settings.enabled;
            let before = core::mem::replace(&mut device.settings, settings);
            device.revision += 1;
            // A counter that was already missing is no reason to refuse an unrelated change.
            let outcome =
                self.reconcile_device(&mut state.client, index, must_start.then_some(before), cpus);
            self.set_timers(&state.client, cpus);
            outcome.or_else(|failure| if must_start { Err(failure) } else { Ok(()) })?;
            state.left_out = left_out.inspect(|causes| pr_info!("{}\n", causes.text()));
            Ok(())
        })
    }

    /// An `mp_pmu` line names its PMU and not its device, so a PMU can have only one such device.
    fn check_distinct(&self, client: &Client, device: &Device, settings: &Settings) -> Outcome {
        let writes_mp_pmu = |device: &Device, settings: &Settings| {
            device.sample_event() == SampleEvent::Pmu && settings.is_selected()
        };
        if !writes_mp_pmu(device, settings) {
            return Ok(());
        }
        let rivals = client
            .devices
            .iter()
            .filter(|other| other.id != device.id && writes_mp_pmu(other, &other.settings));
        self.bus.for_each(|pmu| {
            match rivals
                .clone()
                .find(|rival| rival.settings.pmus.includes(pmu))
            {
                Some(rival) if settings.pmus.includes(pmu) => Err(failure!(
                    EBUSY,
                    "{} is selected in '{}' already, whose lines would look the same",
                    pmu.name(),
                    rival.name
                )),
                _ => Ok(()),
            }
        })
    }

    /// Makes `text` the selection, or adds it to the selection.
    pub(super) fn select(&self, id: u64, text: &str, add: bool) -> Outcome {
        self.edit(id, |device, settings, cpus| {
            let takes_cpus = self.samples_cores(&settings.pmus)?;
            let mut items = KVVec::new();
            if add && device.cycle != Cycle::Reported {
                targets::items(device.settings.selection(), true, &mut items)?;
            }
            targets::items(text, takes_cpus, &mut items)?;

            // An item that no target has a column for repeats an earlier one.
            let mut is_used = KVVec::from_elem(false, items.len(), GFP_KERNEL)?;
            for target in &Search::new(&self.bus, settings, &items, cpus)?.targets {
                target
                    .columns
                    .iter()
                    .for_each(|column| is_used[column.item] = true);
            }
            let used = items
                .iter()
                .zip(&is_used)
                .filter(|(_, &is_used)| is_used)
                .map(|(&item, _)| Item {
                    joins_previous: false,
                    ..item
                });
            let text = CString::try_from_fmt(format_args!(
                "{}",
                display(|f| selection::write(f, used.clone()))
            ))?;
            if text.count_bytes() > MAX_TEXT {
                return Err(failure!(
                    E2BIG,
                    "the selection is longer than {MAX_TEXT} bytes"
                ));
            }

            settings.enabled = !text.is_empty();
            settings.set_selection(Some(text));
            Ok(())
        })?;

        let mut state = self.state.lock();
        let index = state.client.index_of(id)?;
        let device = &mut state.client.devices[index];
        if device.cycle != Cycle::Sampling {
            device.cycle = Cycle::Selecting;
        }
        Ok(())
    }

    pub(super) fn samples_cores(&self, pmus: &PmuChoice) -> Outcome<bool> {
        let mut found = matches!(pmus, PmuChoice::Cores);
        self.bus.for_each(|pmu| {
            found |= pmus.includes(pmu) && pmu.nature() == Nature::Core;
            Outcome::Ok(())
        })?;
        Ok(found)
    }

    /// The plain counting PMU that `word` is the name or the type of, or the first of that family.
    pub(super) fn find_pmu(&self, word: &str) -> Outcome<(Name, Nature)> {
        let (number, mut found) = (parse_number(word), None);
        let is_family = !word.ends_with(|last: char| last.is_ascii_digit());
        self.bus.for_each(|pmu| {
            let is_exact =
                number == Some(pmu.type_number().into()) || pmu.name().eq_ignore_ascii_case(word);
            if is_exact || (found.is_none() && is_family && pmu.is_own_name(word)) {
                found = Name::new(pmu.name()).map(|name| (name, pmu.nature()));
            }
            Outcome::Ok(())
        })?;

        let word = quoted(word);
        match found {
            None => Err(failure!(
                ENODEV,
                "{word} is not the name or the type of any PMU"
            )),
            Some((name, Nature::Software)) => Err(failure!(
                EINVAL,
                "{word} is {name}, which is made in software and is no plain counter"
            )),
            Some((name, Nature::Aux)) => Err(failure!(
                EINVAL,
                "{word} is {name}, which writes an AUX trace and is no plain counter"
            )),
            Some(found) => Ok(found),
        }
    }

    /// The PMU that `word` names with its siblings, or after `=` alone.
    pub(super) fn choose(&self, word: &str) -> Outcome<(PmuChoice, Name, Nature)> {
        let instance = word.strip_prefix('=');
        let (name, nature) = self.find_pmu(instance.unwrap_or(word))?;
        match instance {
            None => Ok((PmuChoice::Named(name), name, nature)),
            Some(word) if is_exact(word, &name) => Ok((PmuChoice::Instance(name), name, nature)),
            Some(word) => Err(failure!(
                EINVAL,
                "{} is a family: name one PMU, such as {name}",
                quoted(word)
            )),
        }
    }

    /// Points a device at the PMU that `word` names, or back at its own with `auto`.
    pub(super) fn point(&self, id: u64, word: &str) -> Outcome {
        self.edit(id, |device, settings, _| {
            if word.eq_ignore_ascii_case("auto") {
                settings.pmus = device.default_pmus;
                return Ok(());
            }
            let (pmus, name, nature) = self.choose(word)?;
            let wants = match device.default_pmus {
                PmuChoice::Families(_) => Nature::Uncore,
                PmuChoice::Cores => Nature::Core,
                PmuChoice::Named(_) | PmuChoice::Instance(_) => nature,
            };
            if nature != wants {
                let kind = if nature == Nature::Core {
                    "a core"
                } else {
                    "not a core"
                };
                return Err(failure!(
                    EINVAL,
                    "{} is {name}, which is {kind} PMU",
                    quoted(word)
                ));
            }
            targets::items(
                settings.selection(),
                nature == Nature::Core,
                &mut KVVec::new(),
            )?;
            settings.pmus = pmus;
            Ok(())
        })
    }

    /// Adds a device, and returns its id.
    pub(super) fn add_device(&self, name: &str, pmus: PmuChoice) -> Outcome<u64> {
        let mut state = self.state.lock();
        if state
            .client
            .devices
            .iter()
            .any(|device| device.name.eq_ignore_ascii_case(name))
        {
            return Err(failure!(EEXIST, "{} is a device already", quoted(name)));
        } else if state.client.devices.len() == MAX_DEVICES {
            return Err(failure!(
                ENOSPC,
                "{} is past the limit of {MAX_DEVICES} devices",
                quoted(name)
            ));
        }
        let id = state.new_id();
        state.client.devices.push(
            Device::new(id, Name::new(name).ok_or(EINVAL)?, pmus),
            GFP_KERNEL,
        )?;
        Ok(id)
    }

    /// Removes a device whose files are gone.
    pub(super) fn remove_device(&self, id: u64) {
        self.control(|state, cpus| {
            if let Ok(index) = state.client.index_of(id) {
                state.client.devices[index].settings.enabled = false;
                let _ = self.reconcile_device(&mut state.client, index, None, cpus);
                state.client.devices.retain(|device| device.id != id);
                self.set_timers(&state.client, cpus);
            }
        });
    }
}

/// The most bytes in a write or a selection. With its newline it fits the smallest page, and
/// a longer write, which sysfs would cut in two, is caught by its first part.
pub(super) const MAX_TEXT: usize = 4094;
const _: () = assert!(MAX_TEXT + 1 < PAGE_SIZE);
