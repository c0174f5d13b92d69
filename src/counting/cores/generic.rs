// SPDX-License-Identifier: GPL-2.0

//! The events that perf names alike on every CPU.

/// In the order of `enum perf_hw_cache_id`.
#[derive(Clone, Copy)]
pub(crate) enum Cache {
    L1Data,
    L1Instruction,
    LastLevel,
    DataTlb,
    InstructionTlb,
    Branch,
}

/// In the order of `enum perf_hw_cache_op_id`.
#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Read,
    Write,
    Prefetch,
}

/// A generic event, by its `config`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Generic {
    Hardware(u64),
    Cache(u64),
}

impl Generic {
    pub(crate) const CYCLES: Self = Self::Hardware(0);
    pub(crate) const INSTRUCTIONS: Self = Self::Hardware(1);
    pub(crate) const CACHE_REFERENCES: Self = Self::Hardware(2);
    pub(crate) const CACHE_MISSES: Self = Self::Hardware(3);
    pub(crate) const BRANCHES: Self = Self::Hardware(4);
    pub(crate) const BRANCH_MISSES: Self = Self::Hardware(5);
    pub(crate) const BUS_CYCLES: Self = Self::Hardware(6);
    pub(crate) const FRONTEND_STALLS: Self = Self::Hardware(7);
    pub(crate) const BACKEND_STALLS: Self = Self::Hardware(8);

    pub(crate) const fn accesses(cache: Cache, operation: Operation) -> Self {
        Self::Cache(cache as u64 | ((operation as u64) << 8))
    }

    pub(crate) const fn misses(cache: Cache, operation: Operation) -> Self {
        Self::Cache(cache as u64 | ((operation as u64) << 8) | (1 << 16))
    }

    /// Its code in the first of `tables` that has it.
    pub(crate) fn code(self, tables: &[&[(Self, u32)]]) -> Option<u32> {
        let mut rows = tables.iter().copied().flatten();
        rows.find(|(event, _)| *event == self)
            .map(|&(_, code)| code)
    }
}
