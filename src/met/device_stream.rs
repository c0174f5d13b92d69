// SPDX-License-Identifier: GPL-2.0

//! A stream in the kernel: that of one device on one target.

use super::{
    counters::Counters,
    device::{Device, Stats},
    output::Output,
    plan::Place,
    recorder::{Buffer, PackedSink},
    rotation::Fit,
    stream::{Description, History, Stream},
    target::Target,
};
use crate::{
    rust::{mul_div, trace::SampleEvent},
    text::{display, Text},
};
use kernel::{prelude::*, sync::Arc};

/// How a device's streams are to sample.
#[derive(Clone, Copy)]
pub(super) struct Style {
    /// The client's rate and period, which are zero if it does not tick.
    pub(super) rate: u32,
    pub(super) tick_ns: u32,
    /// Whether `met_tracks` has a listener.
    pub(super) has_tracks: bool,
    /// Whether the device has more than one target.
    pub(super) has_siblings: bool,
}

pub(super) struct DeviceStream {
    pub(super) device: u64,
    pub(super) revision: u64,
    pub(super) place: Place,
    pub(super) has_siblings: bool,
    /// The CPU whose timer samples it, and whether that has gone offline since.
    pub(super) cpu: u32,
    pub(super) is_stranded: bool,
    pub(super) fit: Fit,
    pub(super) stream: Stream<Counters, Output>,
}

impl DeviceStream {
    /// A stream that has no counters yet. With no target, it only says why it is silent. It
    /// writes to ftrace unless its CPU has a buffer.
    pub(super) fn new(
        device: &Device,
        target: Option<&Target>,
        (cpu, buffer): (u32, Option<&Arc<Buffer>>),
        style: Style,
        (history, fit): (History, Fit),
    ) -> Result<KBox<Self>> {
        let place = target.map_or(Place::NOWHERE, Target::place);
        let pmu = target.map_or("none", |target| &target.pmu);
        let owner = Text::<80>::new(display(|f| match target {
            _ if place.is_core => write!(f, "cpu{cpu}"),
            Some(target) if target.has_other_readers => write!(f, "{pmu}.cpu{cpu}"),
            _ => f.write_str(pmu),
        }));
        let ms_times_rate = u64::from(device.settings.polling_ms) * u64::from(style.rate);
        let ticks = mul_div(ms_times_rate + 999, 1, 1000).map_or(1, |ticks| ticks.max(1));
        let period = i64::from(style.tick_ns) * ticks as i64;

        let owner = owner.as_deref().unwrap_or(pmu);
        let columns = target.map_or(&[][..], |target| &target.columns);
        let mut sink = if let Some(buffer) = buffer {
            Output::Packed(PackedSink::new(
                buffer.clone(),
                (pmu, owner),
                (period, fit),
                columns,
            )?)
        } else {
            let event = device.sample_event();
            let description = Description {
                event,
                device: &device.name,
                pmu,
                cpu,
                owner,
                is_prefixed: event == SampleEvent::Pmu || (style.has_siblings && !place.is_core),
                period,
                columns: columns.iter().map(|column| (&**column.label, column.code)),
            };
            Output::ftrace(&description)?
        };
        sink.set_has_tracks(style.has_tracks);

        let this = Self {
            device: device.id,
            revision: device.revision,
            place,
            has_siblings: style.has_siblings,
            cpu,
            is_stranded: false,
            fit,
            stream: Stream::new(Counters::new(target, columns.len())?, sink, history, period),
        };
        Ok(KBox::new(this, GFP_KERNEL)?)
    }

    /// Whether all its counters are there, on its CPU.
    pub(super) fn is_sound(&self) -> bool {
        !self.is_stranded && self.stream.source.are_on(self.cpu)
    }

    /// Whether it has other columns to give way to, and a CPU to start them on.
    pub(super) fn is_rotating(&self) -> bool {
        matches!(self.fit, Fit::Turn { .. }) && self.place.cpu == Some(self.cpu)
    }

    pub(super) fn stats(&self) -> Stats {
        Stats {
            samples: self.stream.sink.lines(),
            missed: self.stream.missed,
            gaps: self.stream.gaps,
        }
    }
}
