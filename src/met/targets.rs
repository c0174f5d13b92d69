// SPDX-License-Identifier: GPL-2.0

//! What a selection means on the PMUs and CPUs that there are now.
//!
//! An item that one PMU refuses is left out there, as long as another takes it.

use super::{
    device::{Refusal, Settings},
    failure::{failure, Failure, Outcome},
    selection::{self, Item},
    stream::MAX_COLUMNS,
    target::{Column, Target},
    terms::{self, Definition, Vocabulary},
};
use crate::{
    abi::family::are_siblings,
    cpu_set::CpuSet,
    pmu,
    rust::{
        cpu::{nr_cpu_ids, CpusLocked},
        perf::{self, Bus, BusPmu, Nature},
    },
    text::{display, quoted, Name, Text},
};
use kernel::{prelude::*, sync::Arc};

/// The most items in a selection, over all CPUs.
const MAX_ITEMS: usize = 512;

/// The room for one target's labels in a trace event.
const MAX_LABEL_BYTES: usize = 3072;

/// How many of the refusals a message has.
const TOLD_REFUSALS: usize = 8;

impl Vocabulary for BusPmu<'_> {
    fn is_own_name(&self, word: &str) -> bool {
        let folded = Name::new(display(|f| selection::write_event(f, word)));
        folded.is_some_and(|word| are_siblings(&word, self.name()))
    }

    fn is_core(&self) -> bool {
        self.nature() == Nature::Core
    }

    fn event(&self, name: &str) -> Option<Definition> {
        self.read(perf::SysfsGroup::Events, name, |text| Text::new(text))?
    }

    fn format(&self, name: &str) -> Option<Definition> {
        self.read(perf::SysfsGroup::Format, name, |text| Text::new(text))?
    }
}

/// The items of `text`.
pub(super) fn items<'a>(text: &'a str, takes_cpus: bool, items: &mut KVVec<Item<'a>>) -> Outcome {
    selection::parse(text, takes_cpus, |item| {
        if let Some(list) = item.cpus.filter(|list| CpuSet::parse(list).is_none()) {
            return Err(failure!(
                EINVAL,
                "{} has a CPU that does not exist",
                quoted(list)
            ));
        } else if items.len() == MAX_ITEMS {
            return Err(failure!(
                E2BIG,
                "{} is past the limit of {MAX_ITEMS} events",
                quoted(item.event)
            ));
        }
        Ok(items.push(item, GFP_KERNEL)?)
    })
}

#[inline(never)]
fn label(resolved: &terms::Resolved<'_>) -> Result<Arc<Text<{ selection::MAX_ITEM }>>> {
    let label = display(|f| match resolved.label {
        Some(label) => f.write_str(label),
        None => selection::write_event(f, resolved.event),
    });
    Ok(Arc::new(Text::new(label).ok_or(E2BIG)?, GFP_KERNEL)?)
}

fn column(pmu: &BusPmu<'_>, items: &[Item<'_>], item: usize) -> Outcome<Column> {
    let resolved = terms::resolve(items[item].event, pmu);
    let resolved = resolved.map_err(|problem| Failure::from(problem).of(pmu.name()))?;
    let group = items[..=item].iter().rposition(|it| !it.joins_previous);
    Ok(Column {
        attr: resolved.attr,
        code: resolved.code,
        label: label(&resolved)?,
        item,
        group: group.unwrap_or(0),
    })
}

/// The CPUs that its driver wants it read from.
fn readers(pmu: &BusPmu<'_>, cpus: &CpusLocked) -> CpuSet {
    let is_core = pmu.is_core();
    let file = if is_core { "cpus" } else { "cpumask" };
    match pmu.read(perf::SysfsGroup::Top, file, CpuSet::parse) {
        Some(set) => set.unwrap_or(CpuSet::EMPTY),
        None if is_core => (0..nr_cpu_ids()).collect(),
        None => cpus.any().into_iter().collect(),
    }
}

/// What has been found so far.
pub(super) struct Search<'a> {
    settings: &'a Settings,
    items: &'a [Item<'a>],
    /// In a fixed order, once the search is over.
    pub(super) targets: KVVec<Target>,
    /// For each item, whether a PMU takes it.
    is_taken: KVVec<bool>,
    /// Items that a PMU does not take, and why.
    refusals: KVVec<(usize, Failure)>,
}

impl<'a> Search<'a> {
    /// Fails with `ENODEV` if there is no PMU for the items.
    pub(super) fn new(
        bus: &Bus,
        settings: &'a Settings,
        items: &'a [Item<'a>],
        cpus: &CpusLocked,
    ) -> Outcome<Self> {
        let mut this = Self {
            settings,
            items,
            targets: KVVec::new(),
            is_taken: KVVec::from_elem(false, items.len(), GFP_KERNEL)?,
            refusals: KVVec::new(),
        };
        bus.for_each(|pmu| match settings.pmus.includes(pmu) {
            true => this.add_pmu(pmu, &readers(pmu, cpus)),
            false => Ok(()),
        })?;

        let mut refusals = this.refusals.iter();
        if let Some(index) = refusals.position(|(item, _)| !this.is_taken[*item]) {
            return Err(this.refusals.remove(index).map_err(|_| EINVAL)?.1);
        } else if let ([], [item, ..]) = (&*this.targets, items) {
            let event = quoted(item.event);
            return Err(failure!(ENODEV, "no PMU is there to count {event}"));
        }

        fn order(target: &Target) -> impl Ord + '_ {
            (
                target.cpu.filter(|_| target.is_core),
                target.pmu.as_bytes().len(),
                target.pmu.as_bytes(),
                target.cpu,
            )
        }
        (this.targets).sort_unstable_by(|one, other| order(one).cmp(&order(other)));
        Ok(this)
    }

    /// Says which items are left out where, if any is.
    pub(super) fn left_out(&self) -> Option<Failure> {
        let (told, rest) = self
            .refusals
            .split_at(self.refusals.len().min(TOLD_REFUSALS));
        let causes = crate::text::join(told.iter().map(|(_, cause)| cause), "; ");
        let more = display(|f| match rest.len() {
            0 => Ok(()),
            count => write!(f, "; and {count} more"),
        });
        (!told.is_empty()).then(|| failure!(EINVAL, "left out: {causes}{more}"))
    }

    /// Adds a target for each of the PMU's readers.
    fn add_pmu(&mut self, pmu: &BusPmu<'_>, readers: &CpuSet) -> Outcome {
        let name = Name::new(pmu.name()).ok_or(ENAMETOOLONG)?;
        let mut whole = Target {
            pmu: name,
            pmu_type: pmu.type_number(),
            handle: pmu.handle(),
            is_core: pmu.is_core(),
            cpu: None,
            direct: pmu::find(&name),
            columns: KVVec::new(),
            members: KVVec::new(),
            has_other_readers: readers.iter().nth(1).is_some(),
        };
        for (index, item) in self.items.iter().enumerate() {
            if item.cpus.is_none() || readers.iter().any(|cpu| item.is_for(cpu)) {
                self.add_column(pmu, &mut whole, index)?;
            }
        }
        let no_reader = readers.is_empty().then_some(None);
        Iterator::chain(readers.iter().map(Some), no_reader)
            .try_for_each(|cpu| self.add_target(&whole, cpu))
    }

    /// Neither this nor the next is inlined, so that their large frames are not on the stack together.
    #[inline(never)]
    fn add_column(&mut self, pmu: &BusPmu<'_>, whole: &mut Target, item: usize) -> Outcome {
        let column = column(pmu, self.items, item).and_then(|column| {
            whole.check_directly(core::slice::from_ref(&column))?;
            let mut refusals = self.settings.refusals.iter();
            match refusals.find(|it| it.pmu == whole.pmu && it.attr == column.attr) {
                Some(refusal) => Err(whole.refusal(&column, refusal.errno)),
                None => Ok(column),
            }
        });
        match column {
            Ok(column) => {
                self.is_taken[item] = true;
                Ok(whole.columns.push(column, GFP_KERNEL)?)
            }
            Err(failure) if failure.errno != EINVAL => Err(failure),
            Err(failure) => Ok(self.refusals.push((item, failure), GFP_KERNEL)?),
        }
    }

    #[inline(never)]
    fn add_target(&mut self, whole: &Target, cpu: Option<u32>) -> Outcome {
        let mut target = whole.emptied();
        target.cpu = cpu;
        let is_wanted = |it: &&Column| cpu.is_none_or(|cpu| self.items[it.item].is_for(cpu));
        for column in whole.columns.iter().filter(is_wanted) {
            let earlier = target.columns.iter().find(|it| it.attr == column.attr);
            let next = self.items.get(column.item + 1);
            let is_in_group =
                column.group != column.item || next.is_some_and(|it| it.joins_previous);
            if self.settings.may_rotate && (earlier.is_none() || is_in_group) {
                let mut member = earlier.unwrap_or(column).clone();
                (member.item, member.group) = (column.item, column.group);
                target.members.push(member, GFP_KERNEL)?;
            }
            if earlier.is_none() {
                target.columns.push(column.clone(), GFP_KERNEL)?;
            }
        }
        for group in target.groups() {
            check_limits(&target.pmu, group)?;
            target.check_directly(group)?;
        }
        if !target.columns.is_empty() {
            self.targets.push(target, GFP_KERNEL)?;
        }
        Ok(())
    }
}

/// Checks that one line and its header can hold `columns`.
fn check_limits(pmu: &str, columns: &[Column]) -> Outcome {
    let mut bytes = 0;
    for (index, column) in columns.iter().enumerate() {
        bytes += column.label.len();
        let (limit, unit) = match (index, bytes > MAX_LABEL_BYTES) {
            (MAX_COLUMNS.., _) => (MAX_COLUMNS, "columns"),
            (_, true) => (MAX_LABEL_BYTES, "bytes of labels"),
            _ => continue,
        };
        let event = quoted(&column.label);
        return Err(failure!(
            E2BIG,
            "{pmu}: {event} is past the limit of {limit} {unit}"
        ));
    }
    Ok(())
}

/// The targets for settings that were accepted before, and what is left out.
fn search(
    bus: &Bus,
    settings: &Settings,
    cpus: &CpusLocked,
) -> Outcome<(KVVec<Target>, Option<Failure>)> {
    let mut parsed = KVVec::new();
    items(settings.selection(), true, &mut parsed)?;
    let search = Search::new(bus, settings, &parsed, cpus)?;
    let left_out = search.left_out();
    Ok((search.targets, left_out))
}

pub(super) fn of(bus: &Bus, settings: &Settings, cpus: &CpusLocked) -> Outcome<KVVec<Target>> {
    Ok(search(bus, settings, cpus)?.0)
}

/// Asks other drivers about new settings, and notes there which of several PMUs refuse what.
/// Returns the targets, and what is left out.
pub(super) fn negotiate(
    bus: &Bus,
    settings: &mut Settings,
    cpus: &CpusLocked,
) -> Outcome<(KVVec<Target>, Option<Failure>)> {
    settings.refusals.clear();
    settings.is_negotiated = true;
    let (targets, left_out) = search(bus, settings, cpus)?;
    if targets.iter().all(|it| it.pmu == targets[0].pmu) {
        return Ok((targets, left_out));
    }
    for (index, target) in targets.iter().enumerate() {
        let Some(cpu) = target.online_cpu(cpus).filter(|_| target.direct.is_none()) else {
            continue;
        };
        let _change = target.change();
        for &Column { attr, .. } in &target.columns {
            let was_asked = targets[..index].iter().any(|earlier| {
                let has_it = earlier.columns.iter().any(|it| it.attr == attr);
                earlier.pmu == target.pmu && earlier.online_cpu(cpus).is_some() && has_it
            });
            match (!was_asked).then(|| target.handle.check(&attr, cpu)) {
                None | Some(Ok(()) | Err(EBUSY | ENODEV)) => {}
                Some(Err(ENOMEM)) => return Err(ENOMEM.into()),
                Some(Err(errno)) => {
                    let pmu = target.pmu;
                    (settings.refusals).push(Refusal { pmu, attr, errno }, GFP_KERNEL)?;
                }
            }
        }
    }
    search(bus, settings, cpus)
}
