// SPDX-License-Identifier: GPL-2.0

//! A target: one PMU as it is read from one CPU, and the columns that are wanted of it.

use super::{
    failure::{failure, Failure, Outcome},
    plan::Place,
    selection::MAX_ITEM,
};
use crate::{
    counting::Group,
    pmu::{DeltaCounter, Direct},
    rust::{
        cpu::CpusLocked,
        perf::{Attr, Change, PmuHandle},
    },
    text::{quoted, Name, Text},
};
use kernel::{prelude::*, sync::Arc};

/// One counter of a target.
#[derive(Clone)]
pub(super) struct Column {
    pub(super) attr: Attr,
    /// The code that headers show.
    pub(super) code: u64,
    pub(super) label: Arc<Text<MAX_ITEM>>,
    /// The index of the item that asked for it, and of the first item of that one's group.
    pub(super) item: usize,
    pub(super) group: usize,
}

pub(super) struct Target {
    pub(super) pmu: Name,
    pub(super) pmu_type: u32,
    pub(super) handle: PmuHandle,
    pub(super) is_core: bool,
    /// `None` if the PMU's driver offers no CPU at present.
    pub(super) cpu: Option<u32>,
    pub(super) direct: Option<Arc<dyn Direct>>,
    /// Each has another event.
    pub(super) columns: KVVec<Column>,
    /// If they may take turns: those of each group, and so some more than once.
    pub(super) members: KVVec<Column>,
    /// Whether the PMU is read from other CPUs too, and counts something else for each.
    pub(super) has_other_readers: bool,
}

impl Target {
    pub(super) fn place(&self) -> Place {
        Place {
            pmu_type: self.pmu_type,
            cpu: self.cpu,
            is_core: self.is_core,
        }
    }

    /// The same PMU and CPU, with no columns.
    pub(super) fn emptied(&self) -> Self {
        Self {
            handle: self.handle.clone(),
            direct: self.direct.clone(),
            columns: KVVec::new(),
            members: KVVec::new(),
            ..*self
        }
    }

    /// The columns that have to count at the same time.
    pub(super) fn groups(&self) -> impl Iterator<Item = &[Column]> {
        let whole = self.members.is_empty().then_some(&*self.columns);
        let groups = self.members.chunk_by(|one, next| one.group == next.group);
        Iterator::chain(groups, whole)
    }

    /// The CPU that can count for it now.
    pub(super) fn online_cpu(&self, cpus: &CpusLocked) -> Option<u32> {
        self.cpu.filter(|&cpu| cpus.is_online(cpu))
    }

    /// Its PMU, if that is one whose events may disturb each other.
    pub(super) fn watched(&self) -> Option<&PmuHandle> {
        (self.direct.is_none() && !self.is_core).then_some(&self.handle)
    }

    /// Has to be held while counters are started or dropped.
    pub(super) fn change(&self) -> Option<Change> {
        self.watched().map(PmuHandle::change)
    }

    /// Starts counting a column on `cpu`.
    pub(super) fn start(
        &self,
        column: &Column,
        cpu: u32,
        cpus: &CpusLocked,
    ) -> Outcome<DeltaCounter> {
        // Unlike ours, another driver would spend a counter on each event.
        let is_foreign = self.direct.is_none();
        let shared = is_foreign.then(|| self.handle.share(&column.attr, cpu));
        let (counter, count) = match shared.flatten() {
            Some(counter) if self.watched().is_some() => (counter, None),
            Some(counter) => {
                let count = cpus.call_on(cpu, |irqs| counter.read_local(irqs));
                (counter, count.flatten())
            }
            None => match self.handle.start(&column.attr, cpu, cpus) {
                Ok(counter) => (counter, Some(0)),
                Err(errno) => return Err(self.refusal(column, errno)),
            },
        };
        Ok(match self.watched() {
            Some(_) => DeltaCounter::watched(counter),
            None => DeltaCounter::new(counter, count),
        })
    }

    pub(super) fn refusal(&self, column: &Column, errno: Error) -> Failure {
        let (pmu, event) = (&self.pmu, quoted(&column.label));
        match errno {
            EBUSY => failure!(
                EBUSY,
                "{pmu}: {event} finds no counter free beside the other events"
            ),
            ENODEV => failure!(ENODEV, "{pmu} is not there to count {event}"),
            ENOMEM => errno.into(),
            _ => failure!(
                EINVAL,
                "{pmu}: {event} is not an event that it can count ({errno:?})"
            ),
        }
    }

    /// Checks that `columns` can count together, without disturbing one of our own PMUs.
    #[inline(never)]
    pub(super) fn check_directly(&self, columns: &[Column]) -> Outcome {
        let (Some(pmu), mut group) = (&self.direct, Group::default()) else {
            return Ok(());
        };
        pmu.check_write_access()
            .map_err(|cause| failure!(EOPNOTSUPP, "{}: {cause}", self.pmu))?;
        columns.iter().try_for_each(|column| {
            let config = column.attr.plain_config().ok_or(EINVAL);
            let admitted = config.and_then(|config| pmu.admit(&mut group, &config));
            admitted
                .map(drop)
                .map_err(|errno| self.refusal(column, errno))
        })
    }

    /// Checks the same for another driver's PMU, where only trying tells.
    pub(super) fn try_out(&self, columns: &[Column], cpus: &CpusLocked) -> Outcome {
        let Some(cpu) = self.online_cpu(cpus).filter(|_| self.direct.is_none()) else {
            return Ok(());
        };
        let _change = self.change();
        let mut counters = KVec::new();
        for column in columns {
            counters.push(self.start(column, cpu, cpus)?, GFP_KERNEL)?;
        }
        Ok(())
    }
}
