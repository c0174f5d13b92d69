// SPDX-License-Identifier: GPL-2.0

//! What can be written to `/dev/met`. A command that fails changes nothing.

use super::{tasks::TaskRecorder, Options, Phase, Recorder};
use crate::{
    abi::{
        parse::parse_number,
        record::{DEFAULT_VERSION, NEWEST_VERSION},
    },
    met::{
        client::Client,
        control::MAX_RATE,
        failure::{failure, Outcome},
        input::number,
    },
    rust::cpu::CpusLocked,
    text::quoted,
};
use kernel::prelude::*;

/// Splits off the first word.
fn first_word(text: &str) -> (&str, &str) {
    let parts = text.split_once(|letter: char| letter.is_ascii_whitespace());
    parts.map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

fn parse_version(word: &str) -> Outcome<u32> {
    let version = parse_number(word).and_then(|number| u32::try_from(number).ok());
    let version = version.filter(|version| (DEFAULT_VERSION..=NEWEST_VERSION).contains(version));
    version.ok_or_else(|| {
        failure!(
            EINVAL,
            "version: {} is not a number from {DEFAULT_VERSION} to {NEWEST_VERSION}",
            quoted(word)
        )
    })
}

impl Recorder {
    pub(super) fn control(
        &self,
        work: impl FnOnce(&mut Client, &CpusLocked) -> Outcome,
    ) -> Outcome {
        (self.sampler).control(|state, cpus| work(state.recorder(self.id).ok_or(ENODEV)?, cpus))
    }

    pub(super) fn obey(&self, text: &str, phase: &mut Phase) -> Outcome {
        let Phase::Selecting(options) = phase else {
            if text != "stop" {
                return Err(failure!(
                    EBUSY,
                    "{}: only 'stop' can follow 'start'",
                    quoted(text)
                ));
            }
            self.stop_sampling();
            *phase = Phase::Stopped;
            return Ok(());
        };
        match first_word(text) {
            ("add", rest) => self.add(first_word(rest))?,
            ("rate", word) => {
                let rate = number("rate", word, MAX_RATE)?;
                self.control(|client, _| {
                    client.rate = rate;
                    Ok(())
                })?;
            }
            ("version", word) => options.version = parse_version(word)?,
            ("sched", "") => options.has_sched = true,
            ("markers", "") if self.may_see_markers => options.has_markers = true,
            ("markers", "") => return Err(failure!(EACCES, "markers take CAP_PERFMON")),
            ("start", "") => *phase = self.start(*options)?,
            _ => {
                let known = "add PMU EVENTS, rate HZ, sched, markers, version N or start";
                return Err(failure!(EINVAL, "{} is not {known}", quoted(text)));
            }
        }
        Ok(())
    }

    fn start(&self, options: Options) -> Outcome<Phase> {
        let mut by_cpu = KVec::new();
        self.control(|client, _| {
            if client.devices.is_empty() {
                return Err(failure!(EINVAL, "no event has been added"));
            }
            for (timer, buffer) in client.timers.iter().zip(&self.buffers) {
                by_cpu.push((timer.clone(), buffer.clone()), GFP_KERNEL)?;
            }
            Ok(())
        })?;
        // This takes the tracing locks, which come before the sampler's.
        let tasks = (options.has_sched || options.has_markers)
            .then(|| TaskRecorder::attach(by_cpu, options))
            .transpose()?;

        self.control(|client, cpus| {
            if let Some(tasks) = &tasks {
                tasks.observer().record_running_tasks(cpus);
            }
            client.listeners.is_forced = true;
            let outcome = (0..client.devices.len()).try_for_each(|index| {
                let mut fallback = client.devices[index].settings.try_clone()?;
                fallback.enabled = false;
                let outcome = client.reconcile(&self.sampler.bus, index, Some(fallback), cpus);
                client.devices[index].settings.enabled = true;
                outcome
            });
            if outcome.is_err() {
                client.listeners.is_forced = false;
                let _ = self.sampler.reconcile(client, cpus);
            }
            client.for_each_stream(|each| each.stream.sink.introduce());
            self.sampler.set_timers(client, cpus);
            outcome
        })?;
        Ok(Phase::Recording { _tasks: tasks })
    }

    /// Takes the last samples, and gives up the counters.
    pub(super) fn stop_sampling(&self) {
        let _ = self.control(|client, cpus| {
            client.flush(true, cpus);
            client.listeners.is_forced = false;
            self.sampler.reconcile(client, cpus)
        });
    }
}
