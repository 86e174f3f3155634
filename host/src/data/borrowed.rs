//! GPU memory that a caller lends, or takes over.

use std::sync::Arc;

use super::resident::{Loan, Resident};
use super::table::Strides;
use crate::Result;
use crate::runtime::gpu::{Buffer, Gpu};

/// Kernels read a table in words of up to so many bytes.
const ALIGNMENT: u64 = 16;

impl Gpu {
    /// A table of rows in the caller's memory, or in a copy of it if it is not aligned.
    ///
    /// # Safety
    /// These bytes are the table's, lie on this GPU, and stay unchanged for as long as it is used.
    pub unsafe fn borrow(
        self: &Arc<Self>,
        address: u64,
        bytes: u64,
        shape: (usize, usize),
    ) -> Result<Resident> {
        let buffer = Buffer {
            gpu: Arc::clone(self),
            address,
            bytes,
            is_borrowed: true,
        };
        let table = Resident {
            loan: Some(Loan(Arc::clone(self))),
            ..Resident::new(buffer, shape, Strides::row_major(shape.1))
        };
        if address.is_multiple_of(ALIGNMENT) {
            Ok(table)
        } else {
            table.copied()
        }
    }
}

impl Resident {
    /// The address of its cells, which the caller must free. They are copied if anything else has them.
    pub fn give_up(mut self) -> Result<u64> {
        if self.loan.is_some() || Arc::get_mut(&mut self.buffer).is_none() {
            self = self.copied()?;
        }
        // A job that failed may have left kernels that read it.
        self.buffer.gpu.wait()?;
        let mut buffer = Arc::into_inner(self.buffer).expect("nothing else has it");
        buffer.is_borrowed = true;
        Ok(buffer.address)
    }
}
