// SPDX-License-Identifier: GPL-2.0

//! Carrying out the plan for one device.

use super::{
    cpu_timer::CpuTimer,
    device::{Cycle, Device, Settings, Stats},
    device_stream::{DeviceStream, Style},
    failure::Outcome,
    plan::{plan, Entry, Place, Step},
    recorder::Buffer,
    rotation::{Fit, Turn},
    stream::{Continuity, Gap, History},
    target::Target,
    targets,
};
use crate::rust::{cpu::CpusLocked, perf::Bus, timer::since_boot};
use kernel::{prelude::*, sync::Arc};

/// Streams are taken from their timers, rebuilt around the counters that they have, and put
/// back only at the end. Nothing is written in between, and nothing is missed.
pub(super) struct Rebuild<'a> {
    pub(super) bus: &'a Bus,
    pub(super) timers: &'a [Arc<CpuTimer>],
    pub(super) buffers: &'a [Arc<Buffer>],
    pub(super) device: &'a mut Device,
    pub(super) is_listened_to: bool,
    pub(super) style: Style,
    pub(super) cpus: &'a CpusLocked,
    pub(super) work: Work,
}

#[derive(Default)]
pub(super) struct Work {
    /// Streams that are off their timers, and have no successor so far.
    old: KVVec<KBox<DeviceStream>>,
    new: KVVec<KBox<DeviceStream>>,
    /// Those of the streams that have been replaced.
    stats: Stats,
    /// Why counters that have to be opened anew have missed something.
    interruption: Option<Gap>,
    /// Whether the streams that rotate have had their turn.
    ends_turns: bool,
}

impl Rebuild<'_> {
    fn is_active(&self) -> bool {
        self.is_listened_to && self.device.settings.is_selected()
    }

    /// Builds the streams for the device's settings. If those name nothing that can be sampled,
    /// it leaves the streams alone unless it is to `persist`.
    pub(super) fn attempt(&mut self, persist: bool) -> Outcome {
        let settings = &self.device.settings;
        let found = self
            .is_active()
            .then(|| targets::of(self.bus, settings, self.cpus));
        self.device.targets.clear();
        let mut targets = match found.transpose() {
            Ok(targets) => targets.unwrap_or_default(),
            Err(failure) if persist && failure.errno != ENOMEM => {
                self.apply(&[])?;
                return self.explain(Gap::from(&failure)).and(Err(failure));
            }
            Err(failure) => return Err(failure),
        };
        self.style.has_siblings = targets.len() > 1 && self.buffers.is_empty();
        // A core's line belongs to the CPU that writes it, so no other can stand in.
        targets.retain(|target| !target.is_core || target.online_cpu(self.cpus).is_some());
        self.apply_and_keep(targets)
    }

    /// Replaces the streams that rotate by those of their next turn.
    pub(super) fn change_turns(&mut self) -> Outcome {
        self.work.ends_turns = true;
        let targets = core::mem::take(&mut self.device.targets);
        match targets.is_empty() {
            true => self.attempt(true),
            false => self.apply_and_keep(targets),
        }
    }

    fn apply_and_keep(&mut self, targets: KVVec<Target>) -> Outcome {
        let outcome = self.apply(&targets);
        if self.device.settings.may_rotate {
            self.device.targets = targets;
        }
        outcome
    }

    /// Undoes an attempt.
    pub(super) fn go_back(&mut self, settings: Settings) {
        self.device.settings = settings;
        self.work.interruption = Some(Gap::Reselected);
        if self.work.old.is_empty() && self.work.new.is_empty() {
            // No stream was touched, so those on the timers are current again.
            self.device.revision -= 1;
            return;
        }
        self.device.revision += 1;
        for stream in self.work.new.drain_all() {
            // `apply` has made room.
            let _ = self.work.old.push_within_capacity(stream);
        }
        let _ = self.attempt(true);
    }

    /// Puts the new streams to work, and ends the others.
    pub(super) fn finish(mut self) -> Outcome {
        let (is_active, device) = (self.is_active(), &mut *self.device);
        match (device.cycle == Cycle::Sampling, is_active) {
            (true, false) => device.cycle = Cycle::Stopped,
            (false, true) => (device.cycle, device.stats) = (Cycle::Sampling, Stats::default()),
            (false, false) => return Ok(()),
            (true, true) => {}
        }

        device.stats += self.work.stats;
        for old in &mut self.work.old {
            // The user still wants those that were made for the present settings.
            if is_active && old.revision == device.revision && old.place != Place::NOWHERE {
                let is_online = self.cpus.is_online(old.cpu);
                old.stream
                    .end_with(if is_online { Gap::NoPmu } else { Gap::OFFLINE });
            }
            device.stats += old.stats();
        }

        let mut outcome = Ok(());
        for mut new in self.work.new.drain_all() {
            let (cpu, stream) = (new.cpu, &mut new.stream);
            // A sample that gives no rate or lacks a count should be short.
            if !stream.history.continuity.is_settled() || stream.source.has_gap_ahead() {
                self.cpus.call_on(cpu, |irqs| stream.flush(irqs));
            }
            let timer = self.timers.get(new.cpu as usize).ok_or(ENODEV)?;
            outcome = outcome.and(timer.add(new));
        }
        Ok(outcome?)
    }

    /// Leaves the device with streams for just these targets.
    fn apply(&mut self, targets: &[Target]) -> Outcome {
        let (id, revision) = (self.device.id, self.device.revision);
        let mut count = self.work.old.len();
        self.for_each_running(|_| count += 1);
        self.work.old.reserve(count + targets.len(), GFP_KERNEL)?;
        self.work.new.reserve(targets.len() + 1, GFP_KERNEL)?;

        let (mut places, mut existing) = (KVVec::new(), KVVec::new());
        places.reserve(count, GFP_KERNEL)?;
        existing.reserve(count, GFP_KERNEL)?;
        let mut list = |old: &DeviceStream, is_current| {
            let _ = places.push_within_capacity(old.place);
            let _ = existing.push_within_capacity(Entry::existing(old.place, is_current));
        };
        self.work.old.iter().for_each(|old| list(old, false));
        self.for_each_running(|old| {
            let has_style = old.has_siblings == self.style.has_siblings;
            let goes_on = !(self.work.ends_turns && old.is_rotating());
            list(
                old,
                old.revision == revision && has_style && goes_on && old.is_sound(),
            );
        });

        let (mut wanted, mut steps) = (KVVec::new(), KVVec::new());
        for target in targets {
            wanted.push(Entry::wanted(target.place()), GFP_KERNEL)?;
        }
        steps.reserve(count + targets.len(), GFP_KERNEL)?;
        plan(&mut existing, &wanted, |step| {
            drop(steps.push_within_capacity(step))
        });

        for step in &steps {
            if let Step::Replace { old, .. } | Step::End { old } = *step {
                self.withdraw(|stream| stream.device == id && stream.place == places[old]);
            }
        }
        let mut outcome = Ok(());
        for step in &steps {
            outcome = outcome.and(match *step {
                Step::Replace { old, new } => self.build(&targets[new], Some(places[old])),
                Step::Start { new } => self.build(&targets[new], None),
                Step::Keep { .. } | Step::End { .. } => Ok(()),
            });
        }
        outcome
    }

    fn for_each_running(&self, mut visit: impl FnMut(&DeviceStream)) {
        for timer in self.timers {
            timer.for_each(|stream| {
                if stream.device == self.device.id {
                    visit(stream);
                }
            });
        }
    }

    /// Takes a stream from its timer, if it is on one, and writes its last sample.
    fn withdraw(&mut self, is_chosen: impl Fn(&DeviceStream) -> bool) {
        let Some(mut old) = self
            .timers
            .iter()
            .find_map(|timer| timer.remove(&is_chosen))
        else {
            return;
        };
        // The last listener hears only its own event, which would be half of the story.
        if !old.is_stranded && self.is_listened_to {
            let (is_sound, cpu, stream) = (old.is_sound(), old.cpu, &mut old.stream);
            self.cpus.call_on(cpu, |irqs| {
                if is_sound {
                    stream.flush(irqs);
                }
                stream.sink.conclude();
            });
        }
        // `apply` has made room.
        let _ = self.work.old.push_within_capacity(old);
    }

    fn take_old(&mut self, place: Place) -> Option<KBox<DeviceStream>> {
        let index = self.work.old.iter().position(|old| old.place == place)?;
        let old = self.work.old.remove(index).ok()?;
        self.work.stats += old.stats();
        Some(old)
    }

    fn old_at(&mut self, place: Option<Place>) -> Option<&mut KBox<DeviceStream>> {
        (self.work.old.iter_mut()).find(|old| Some(old.place) == place)
    }

    /// A stream for `target`, or for none, that goes on from the old one at `place`. That stays among
    /// the old ones if this fails, to be put back.
    fn create(
        &mut self,
        target: Option<&Target>,
        place: Option<Place>,
        fit: Fit,
    ) -> Result<KBox<DeviceStream>> {
        let cpu = target.and_then(|target| target.online_cpu(self.cpus));
        let cpu = cpu.or_else(|| self.cpus.any()).ok_or(ENODEV)?;
        let history = self
            .old_at(place)
            .map_or_else(History::new, |old| old.stream.history);
        let buffer = self.buffers.get(cpu as usize);
        DeviceStream::new(
            self.device,
            target,
            (cpu, buffer),
            self.style,
            (history, fit),
        )
    }

    /// Builds a stream with as many of the columns as fit, and with no counter of its predecessor.
    #[inline(never)]
    fn build_turn(&mut self, whole: &Target, predecessor: Option<Place>, before: Fit) -> Outcome {
        let _change = whole.change();
        if let Some(old) = self.old_at(predecessor) {
            old.stream.source.truncate(0);
        }
        let turn = &mut *Turn::take(whole, before, self.cpus)?;
        let mut new = self.create(Some(&turn.target), predecessor, turn.fit)?;
        predecessor.and_then(|place| self.take_old(place));

        let stream = &mut new.stream;
        let continuity = &mut stream.history.continuity;
        *continuity = Continuity::Unstarted(since_boot());
        let (target, started) = (&turn.target, Some(&mut turn.counters));
        let outcome = stream
            .source
            .open(target, started, None, continuity, self.cpus);
        self.work.new.push(new, GFP_KERNEL)?;
        outcome
    }

    fn build(&mut self, target: &Target, predecessor: Option<Place>) -> Outcome {
        let fit = self.old_at(predecessor).map_or(Fit::Unknown, |old| old.fit);
        if self.device.settings.may_rotate && fit != Fit::All {
            return self.build_turn(target, predecessor, fit);
        }
        let mut new = self.create(Some(target), predecessor, Fit::All)?;
        let mut old = predecessor.and_then(|place| self.take_old(place));
        let moved = old.as_mut().filter(|old| old.cpu != new.cpu);
        let moved = moved.and_then(|old| old.stream.source.moved());

        let stream = &mut new.stream;
        let outcome = stream.source.open(
            target,
            old.as_mut().map(|old| &mut old.stream.source),
            moved.or(self.work.interruption),
            &mut stream.history.continuity,
            self.cpus,
        );
        self.work.new.push(new, GFP_KERNEL)?;
        outcome
    }

    /// Adds a stream whose only job is to say why the device has no other.
    fn explain(&mut self, gap: Gap) -> Outcome {
        let mut new = self.create(None, Some(Place::NOWHERE), Fit::All)?;
        self.take_old(Place::NOWHERE);
        new.stream.source.explain(gap);
        Ok(self.work.new.push(new, GFP_KERNEL)?)
    }
}
