// SPDX-License-Identifier: GPL-2.0

//! Stand-ins for the module's register access, which reach a model instead.

use models::{Access, Unit};
use std::{cell::RefCell, marker::PhantomData, rc::Rc};

pub(crate) type Model = Rc<RefCell<Unit>>;

pub(crate) fn mul_div(value: u64, multiplier: u64, divisor: u64) -> Option<u64> {
    let product = u128::from(value) * u128::from(multiplier);
    Some(product.checked_div(divisor.into())? as u64)
}

pub(crate) fn store_word(bytes: &mut [u8; 8], value: u64) {
    *bytes = value.to_ne_bytes();
}

#[clippy::msrv = "1.85"]
#[path = "../../../rust/perf/attr.rs"]
pub(crate) mod perf;

pub(crate) mod mmio {
    use super::*;

    /// A model, and the offset of a register bank in it.
    pub(crate) struct Registers(pub(crate) Model, pub(crate) u64);

    pub(crate) struct Register<T>(Registers, PhantomData<T>);

    impl<T: TryFrom<u64, Error: std::fmt::Debug>> Register<T> {
        pub(crate) fn read(&self) -> T {
            self.0
                .access(0, size_of::<T>() as u8, None)
                .try_into()
                .unwrap()
        }
    }

    impl Registers {
        fn access(&self, offset: usize, bytes: u8, write: Option<u64>) -> u64 {
            self.0.borrow_mut().access(Access {
                address: self.1 + offset as u64,
                bytes,
                write,
            })
        }

        pub(crate) fn read32(&self, offset: usize) -> Option<u32> {
            Some(self.access(offset, 4, None) as u32)
        }

        pub(crate) fn register<T>(&self, offset: usize) -> Option<Register<T>> {
            Some(Register(
                Self(self.0.clone(), self.1 + offset as u64),
                PhantomData,
            ))
        }

        pub(crate) fn write32(&self, offset: usize, value: u32) {
            self.access(offset, 4, Some(value.into()));
        }

        pub(crate) fn write64(&self, offset: usize, value: u64) {
            self.access(offset, 8, Some(value));
        }
    }
}

pub(crate) mod sysreg {
    use super::*;

    /// As late as the architecture allows, a write takes effect only at the next barrier.
    pub(crate) struct VendorRegisters {
        model: Model,
        posted: RefCell<Vec<Access>>,
    }

    fn access(crm: u8, op2: u8, write: Option<u64>) -> Access {
        Access {
            address: (crm * 8 + op2).into(),
            bytes: 8,
            write,
        }
    }

    impl VendorRegisters {
        pub(crate) fn new(model: Model) -> Self {
            Self {
                model,
                posted: RefCell::default(),
            }
        }

        pub(crate) fn read<const CRM: u8, const OP2: u8>(&self) -> u64 {
            self.model.borrow_mut().access(access(CRM, OP2, None))
        }

        pub(crate) fn write<const CRM: u8, const OP2: u8>(&self, value: u64) {
            self.posted.borrow_mut().push(access(CRM, OP2, Some(value)));
        }

        pub(crate) fn synchronize(&self) {
            // Nor need the writes between two barriers keep their order.
            for write in self.posted.take().into_iter().rev() {
                self.model.borrow_mut().access(write);
            }
        }
    }
}

pub(crate) mod cp15 {
    use super::*;
    use models::armv7::Monitor;

    #[derive(Clone, Default)]
    pub(crate) struct MonitorRegisters(pub(crate) Rc<RefCell<Monitor>>);

    impl MonitorRegisters {
        pub(crate) fn read<const CRM: u8, const OP2: u8>(&self) -> u32 {
            self.0.borrow_mut().access(CRM, OP2, None).unwrap()
        }

        pub(crate) fn write<const CRM: u8, const OP2: u8>(&self, value: u32) {
            self.0.borrow_mut().access(CRM, OP2, Some(value)).unwrap();
        }

        pub(crate) fn synchronize(&self) {}

        pub(crate) fn allow_secure_counting(&self) {}
    }
}

pub(crate) mod pmr {
    use super::*;
    use models::e500::Monitor;

    #[derive(Clone)]
    pub(crate) struct MonitorRegisters(pub(crate) Rc<RefCell<Monitor>>);

    impl MonitorRegisters {
        fn access(&self, first: u16, index: usize, write: Option<u32>) -> u32 {
            self.0
                .borrow_mut()
                .access(u32::from(first) + index as u32, write)
                .unwrap()
        }

        pub(crate) fn read<const FIRST: u16>(&self, index: usize) -> u32 {
            self.access(FIRST, index, None)
        }

        pub(crate) fn write<const FIRST: u16>(&self, index: usize, value: u32) {
            self.access(FIRST, index, Some(value));
        }
    }
}
