// SPDX-License-Identifier: GPL-2.0

//! CPU hotplug callbacks.
//!
//! A [`State`] is one step of bringing a CPU up or down; an [`Instance`] adds a handler to it.
//! States that are set up later come later on the way up, and earlier on the way down.

use super::{bindings, cpu::CpusLocked};
use kernel::{error::to_result, prelude::*, sync::Arc, types::Opaque};

/// Reacts to CPUs that come and go.
pub(crate) trait Handler: Send + Sync + 'static {
    /// `cpu` has come, or was there when the instance was added.
    fn up(&self, cpu: u32, cpus: &CpusLocked);
    /// `cpu` goes.
    fn down(&self, cpu: u32, cpus: &CpusLocked);
}

/// Where a state's callbacks run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    /// On the CPU itself, while it is online and perf works on it.
    Online,
    /// On another CPU, before it starts and after it has died.
    Offline,
}

/// A hotplug state, which stays set up while it has instances.
///
/// # Invariants
///
/// The number is from `met_hotplug_setup`.
pub(crate) struct State(c_int);

impl State {
    pub(crate) fn new(phase: Phase, name: &'static CStr) -> Result<Arc<Self>> {
        let (up, down) = (Instance::callback::<true>, Instance::callback::<false>);
        let is_online = phase == Phase::Online;
        // SAFETY: The name is static, and only `Instance::new` adds nodes to the state.
        let number = unsafe {
            bindings::met_hotplug_setup(is_online, name.as_char_ptr(), Some(up), Some(down))
        };
        to_result(number)?;
        Ok(Arc::new(Self(number), GFP_KERNEL)?)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: The type invariant. Each instance holds a reference, so none is left.
        unsafe { bindings::met_hotplug_remove(self.0) };
    }
}

#[repr(C)]
struct Node {
    raw: Opaque<bindings::hlist_node>,
    handler: Arc<dyn Handler>,
}

/// A handler that is part of a [`State`] until it is dropped. Dropping it calls nothing.
///
/// # Invariants
///
/// The node is added to the state.
pub(crate) struct Instance {
    node: KBox<Node>,
    state: Arc<State>,
}

// SAFETY: Only the hotplug core touches the node, under its own lock.
unsafe impl Send for Instance {}
// SAFETY: There are no methods on `&Instance`.
unsafe impl Sync for Instance {}

impl Instance {
    /// Adds `handler`, and calls its `up` for each online CPU.
    pub(crate) fn new(state: &Arc<State>, handler: Arc<dyn Handler>) -> Result<Self> {
        let raw = Opaque::zeroed();
        let node = KBox::new(Node { raw, handler }, GFP_KERNEL)?;
        // SAFETY: The state is set up, and the node stays in its box until `drop` has removed it.
        to_result(unsafe { bindings::met_hotplug_add_instance(state.0, node.raw.get()) })?;
        Ok(Self {
            node,
            state: state.clone(),
        })
    }

    /// # Safety
    ///
    /// `node` must be the start of a live `Node`, and the hotplug lock must be held.
    unsafe extern "C" fn callback<const UP: bool>(
        cpu: c_uint,
        node: *mut bindings::hlist_node,
    ) -> c_int {
        // SAFETY: The caller's promise.
        let (handler, cpus) = unsafe { (&(*node.cast::<Node>()).handler, CpusLocked::assume()) };
        if UP {
            handler.up(cpu, &cpus);
        } else {
            handler.down(cpu, &cpus);
        }
        0
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: The type invariant.
        unsafe { bindings::met_hotplug_remove_instance(self.state.0, self.node.raw.get()) };
    }
}
