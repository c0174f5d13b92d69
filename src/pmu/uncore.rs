// SPDX-License-Identifier: GPL-2.0

//! An uncore PMU's perf callbacks, overflow interrupt and poll timer.

use super::WriteAccess;
use crate::{
    counting::{Bank, Config, Field, Group, Hardware, Loss, Request, Share},
    cpu_set::CpuSet,
    rust::{
        cpu::with_irqs_off,
        cpu::IrqsOff,
        irq,
        perf::{Event, NewEvent, Operations, PmuState},
        sleep_ms,
        sync::{Guard, RawSpinLock},
        timer::{self, Expire, Timer},
        watch::Watched,
    },
    text::Name,
};
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use kernel::{prelude::*, static_lock_class, sync::Arc, time::NSEC_PER_SEC};

/// A poll timer with a period up to this runs out by itself when counting stops. That is
/// cheaper than cancelling and arming it each time an event is toggled.
const LINGER_NS: i64 = NSEC_PER_SEC;

/// Time for a threaded or remote console to show a line.
const CONSOLE_GRACE_MS: u32 = 50;

/// Stands for "no CPU".
const NOWHERE: u32 = u32::MAX;

/// One PMU, with its poll timer.
pub(super) type Uncore<H> = Timer<Shared<H>>;

pub(super) struct Shared<H> {
    pub(super) name: Name,
    pub(super) fields: &'static [Field],
    /// The only CPUs that reach the registers, if not all do.
    pub(super) cluster: Option<CpuSet>,
    /// What the driver knew at probe.
    write_access: WriteAccess,
    /// The CPU that the events are on.
    home: AtomicU32,
    /// The home CPU, unless the events only wait there for the cluster to return.
    serving: AtomicU32,
    /// Whether the log has warned of the first write.
    announced: AtomicBool,
    pub(super) state: RawSpinLock<State<H>>,
}

pub(super) struct State<H> {
    pub(super) bank: Bank<H>,
    /// The period of the poll timer, while that is armed.
    polling: Option<i64>,
    logged_losses: u64,
    log_budget: LogBudget,
    /// The PMU's own CPUs that have been online.
    pub(super) associated: CpuSet,
    /// The cluster's CPUs that are online, and those of them that are not asleep.
    pub(super) online: CpuSet,
    pub(super) awake: CpuSet,
}

/// Limits one PMU's log lines as the kernel does its own, so that it cannot hide another's.
#[derive(Default)]
struct LogBudget {
    renewed_at: i64,
    left: u8,
}

impl LogBudget {
    fn spend(&mut self, now: i64) -> bool {
        if now >= self.renewed_at {
            (self.renewed_at, self.left) = (now.saturating_add(5 * NSEC_PER_SEC), 10);
        }
        self.left
            .checked_sub(1)
            .map(|left| self.left = left)
            .is_some()
    }
}

/// What is kept for each perf event.
#[derive(Clone, Copy)]
pub(super) struct EventData {
    request: Request,
    pub(super) share: Share,
}

impl<H: Send> PmuState for State<H> {
    type EventData = EventData;
}

pub(super) fn create<H: Hardware + Send + 'static>(
    hardware: H,
    name: Name,
    fields: &'static [Field],
    cluster: Option<CpuSet>,
    write_access: WriteAccess,
) -> Result<Arc<Uncore<H>>> {
    let state = State {
        bank: Bank::new(hardware),
        polling: None,
        logged_losses: 0,
        log_budget: LogBudget::default(),
        associated: cluster.unwrap_or(CpuSet::EMPTY),
        online: CpuSet::EMPTY,
        awake: CpuSet::EMPTY,
    };
    Timer::new(Shared {
        name,
        fields,
        cluster,
        write_access,
        home: AtomicU32::new(NOWHERE),
        serving: AtomicU32::new(NOWHERE),
        announced: AtomicBool::new(false),
        state: RawSpinLock::new(state, c"met_pmu", static_lock_class!()),
    })
}

impl<H: Hardware> Shared<H> {
    pub(super) fn home(&self) -> Option<u32> {
        Some(self.home.load(Relaxed)).filter(|&cpu| cpu != NOWHERE)
    }

    pub(super) fn set_home(&self, cpu: u32) {
        self.home.store(cpu, Relaxed);
        self.serving.store(
            if self.is_reached_from(cpu) {
                cpu
            } else {
                NOWHERE
            },
            Relaxed,
        );
    }

    #[inline]
    pub(super) fn is_reached_from(&self, cpu: u32) -> bool {
        self.cluster
            .as_ref()
            .is_none_or(|cluster| cluster.contains(cpu))
    }

    /// Works on the state from process context. It must leave the registers alone.
    pub(super) fn inspect<R>(&self, function: impl FnOnce(&mut Guard<'_, State<H>>) -> R) -> R {
        with_irqs_off(|irqs| function(&mut self.state.lock(irqs)))
    }

    /// Fails with `EINVAL` for a reserved bit, and `ENOENT` for an event that the PMU lacks.
    pub(super) fn request(&self, state: &State<H>, config: &Config) -> Result<Request> {
        if !Field::cover(self.fields, *config) {
            return Err(EINVAL);
        }
        state.bank.hardware().request(config).ok_or(ENOENT)
    }

    /// Returns the current write access: `Unknown` becomes `Allowed` once the PMU has counted.
    pub(super) fn get_write_access(&self) -> WriteAccess {
        match self.write_access {
            WriteAccess::Unknown if self.inspect(|state| !state.bank.is_dormant()) => {
                WriteAccess::Allowed
            }
            access => access,
        }
    }

    /// If writes are denied, logs the cause and returns it as the error.
    pub(super) fn check_write_access(&self) -> Result<(), &'static str> {
        let (true, WriteAccess::Denied(cause)) = (H::WRITES_CAN_TRAP, self.write_access) else {
            return Ok(());
        };
        if self.inspect(|state| state.log_budget.spend(timer::now())) {
            pr_warn!("{}: {cause}\n", &*self.name);
        }
        Err(cause)
    }

    /// Leaves the cause of a crash in the log, while that can still be waited for.
    fn announce_first_write(&self) {
        // Firmware treats its clusters alike, and a server has dozens.
        static HAS_WAITED: AtomicBool = AtomicBool::new(false);

        if !self.announced.load(Relaxed) {
            pr_notice!(
                "{}: about to write to it; if the machine dies now, its firmware forbids that\n",
                &*self.name
            );
            if !HAS_WAITED.load(Relaxed) {
                sleep_ms(CONSOLE_GRACE_MS);
                HAS_WAITED.store(true, Relaxed);
            }
            self.announced.store(true, Relaxed);
        }
    }

    /// Tells perf's users of lost counts. An offline cluster shows in their running time.
    #[inline(always)]
    fn unlock_and_log(&self, mut state: Guard<'_, State<H>>) {
        let (losses, loss) = state.bank.losses();
        let is_new = core::mem::replace(&mut state.logged_losses, losses) != losses
            && loss != Loss::Offline
            && state.log_budget.spend(timer::now());
        drop(state);
        if is_new {
            self.log_loss(loss);
        }
    }

    #[cold]
    fn log_loss(&self, loss: Loss) {
        let cause = match loss {
            Loss::Reset => "the hardware was reset",
            Loss::Saturated => "a counter was full",
            Loss::Offline => return,
        };
        pr_warn!("{}: counts are missing: {cause}\n", &*self.name);
    }
}

impl<H: Hardware + Send + 'static> Uncore<H> {
    /// Ends a change on the home CPU: unlocks, and has the poll timer run here just if something
    /// counts.
    #[inline(always)]
    pub(super) fn settle(&self, mut state: Guard<'_, State<H>>, irqs: &IrqsOff) {
        match (state.bank.is_counting(), state.polling) {
            (true, None) => {
                let longest = i64::from(Watched::POLL_PERIOD_SEC.get()) * NSEC_PER_SEC;
                let period = state.bank.hardware().poll_interval_ns().min(longest as u64) as i64;
                state.polling = Some(period);
                self.unlock_and_log(state);
                self.arm(timer::now().saturating_add(period), irqs);
            }
            (false, Some(period)) if period > LINGER_NS => self.stop_polling(state),
            _ => self.unlock_and_log(state),
        }
    }

    #[inline(always)]
    pub(super) fn stop_polling(&self, mut state: Guard<'_, State<H>>) {
        state.polling = None;
        self.unlock_and_log(state);
        self.disarm();
    }
}

impl<H: Hardware + Send + 'static> Expire for Shared<H> {
    fn expire(&self, _: i64, irqs: &IrqsOff) -> Option<i64> {
        let mut state = self.state.lock(irqs);
        if state.bank.is_counting() && self.is_reached_from(irqs.cpu()) {
            state.bank.poll();
        } else {
            state.polling = None;
        }
        let polling = state.polling;
        self.unlock_and_log(state);
        polling.map(|period| timer::now().saturating_add(period))
    }
}

impl<H: Hardware + Send + 'static> irq::Handler for Uncore<H> {
    fn handle(&self, irqs: &IrqsOff) -> bool {
        self.is_reached_from(irqs.cpu()) && self.state.lock(irqs).bank.poll()
    }
}

impl<H: Hardware + Send + 'static> Operations for Uncore<H> {
    type State = State<H>;

    fn state(&self) -> &RawSpinLock<State<H>> {
        &self.state
    }

    fn open(&self, event: &mut NewEvent<'_>) -> Result<EventData> {
        if event.is_sampling() {
            return Err(EOPNOTSUPP);
        }
        let (cpu, home) = event.cpu().zip(self.home()).ok_or(EINVAL)?;
        if cpu != home && !self.is_reached_from(cpu) {
            return Err(EINVAL);
        }

        // perf opens a bare `cycles` here too. With this errno it goes on with the other PMUs.
        self.check_write_access().map_err(|_| EOPNOTSUPP)?;

        let config = event.config().ok_or(EINVAL)?;
        let request = self.inspect(|state| {
            let request = self.request(state, &config)?;
            let mut peers = event.hardware_peers().peekable();
            if peers.peek().is_some() {
                let mut group = Group::default();
                let mut admit = |request| group.admit(request).then_some(());
                peers
                    .try_for_each(|peer| {
                        let (state, user) = peer.with(state)?;
                        admit(state.bank.hardware().revise(&user.request)?)
                    })
                    .and_then(|()| admit(request))
                    .ok_or(EINVAL)?;
            }
            Ok::<_, Error>(state.bank.reserve(request))
        })?;
        if H::WRITES_CAN_TRAP && request.is_provisional() {
            self.announce_first_write();
        }

        event.set_cpu(home)?;
        if self.cluster.is_none() {
            event.allow_remote_reads();
        }
        Ok(EventData {
            request,
            share: Share::default(),
        })
    }

    fn serves(&self, cpu: u32) -> bool {
        self.serving.load(Relaxed) == cpu
    }

    fn add(&self, state: &mut Guard<'_, State<H>>, event: &Event) -> bool {
        let Some((State { bank, .. }, user)) = event.with(state) else {
            return false;
        };
        while !bank.claim(&user.request, &mut user.share) {
            if !(H::WRITES_CAN_TRAP && bank.confirm(&mut user.request)) {
                return false;
            }
        }
        true
    }

    fn delete(&self, state: &mut Guard<'_, State<H>>, event: &Event) {
        if let Some((state, user)) = event.with(state) {
            event.add_to_count(state.bank.release(&mut user.share));
        }
    }

    fn commit(&self, mut state: Guard<'_, State<H>>, irqs: &IrqsOff) {
        state.bank.commit();
        self.settle(state, irqs);
    }

    #[inline]
    fn prepare_reads(&self, state: &mut State<H>) {
        state.bank.verify();
    }

    #[inline(always)]
    fn read(&self, state: &mut Guard<'_, State<H>>, event: &Event) {
        if let Some((state, user)) = event.with(state) {
            event.add_to_count(state.bank.take(&mut user.share));
        }
    }
}
