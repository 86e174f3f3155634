//! Picks neighbours from a block of stored distances.

pub(crate) mod cpu;
pub(crate) mod gpu;

use tuplewise_gpu::jobs::neighbors::selection::Band;

use crate::jobs::distances::extent::Extent;

fn band(extent: &Extent) -> Band {
    Band {
        layout: extent.layout(),
        first_row: extent.rows.start as u64,
        end_row: extent.rows.end as u64,
    }
}
