//! A job's columns in chunks.

use core::ops::Range;

use super::{POINTS_IN_A_LEAF, Points};
use crate::math::vector::Scalar;

/// How a job is cut up: a task is a group of rows by a chunk of columns.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tasks {
    pub chunks: u32,
    pub leaves_in_a_chunk: u32,
    /// So many neighbouring chunks have the same leaves, and take turns at their images. It is a power of two.
    pub image_step: u32,
}

/// What one task meets of each system: leaves that count from the system's first, and every so many of their images.
#[derive(Clone)]
pub struct Portion {
    pub(super) leaves: Range<u32>,
    pub(super) first_image: u32,
    pub(super) image_step: u32,
}

impl Portion {
    #[inline(always)]
    pub(super) fn of(leaves: Range<u32>) -> Self {
        Self {
            leaves,
            first_image: 0,
            image_step: 1,
        }
    }
}

impl Tasks {
    /// So many that a block's count of pairs fits 32 bits.
    pub const MOST_LEAVES_IN_A_CHUNK: u32 = (1 << 22) / POINTS_IN_A_LEAF;

    #[inline(always)]
    pub fn portion<T: Scalar>(self, columns: Points<T>, chunk: u32) -> Portion {
        let start = (chunk >> self.image_step.trailing_zeros().min(31)) * self.leaves_in_a_chunk;
        Portion {
            leaves: start..columns.leaves().min(start + self.leaves_in_a_chunk),
            first_image: chunk & (self.image_step - 1),
            image_step: self.image_step,
        }
    }
}
