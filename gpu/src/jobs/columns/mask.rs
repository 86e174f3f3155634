//! A validity mask, dealt into runs as the cells are.
//!
//! A word has the bits of 32 steps of one run, and the words of a block of 32 steps lie in the order of
//! their runs' cells. With 4 lanes, for the columns a and b of a table that lies row by row:
//!
//! ```text
//!           block 0                          block 1
//! word      0    1    2    3    ...  7       8
//! bit 0     a0   b0   a1   b1   ...  b3      a128
//! bit 1     a4   b4   a5   b5   ...  b7      a132
//! ```
//!
//! So a lane reads one word for every 32 cells, and neighbouring lanes read neighbouring words.

use crate::arch::global::Global;

/// Where each cell's bit is. Strides are in words.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MaskLayout {
    pub block_stride: u64,
    pub lane_stride: u64,
    pub column_stride: u64,
    /// The [lanes](super::Tiling::lanes) that the rows are dealt to.
    pub lanes: u32,
}

impl MaskLayout {
    pub const STEPS_IN_A_WORD: u32 = u32::BITS;

    pub const fn new(lanes: u32, columns: u64, lies_by_rows: bool) -> Self {
        Self {
            block_stride: lanes as u64 * columns,
            lane_stride: if lies_by_rows { columns } else { 1 },
            column_stride: if lies_by_rows { 1 } else { lanes as u64 },
            lanes,
        }
    }

    #[inline(always)]
    pub fn rows_in_a_block(self) -> u64 {
        u64::from(self.lanes * Self::STEPS_IN_A_WORD)
    }

    /// The words for so many rows.
    pub fn words(self, rows: u64) -> u64 {
        rows.div_ceil(self.rows_in_a_block()) * self.block_stride
    }

    /// The numbers of a cell's word, and of its bit in that word.
    #[inline(always)]
    pub fn place(self, row: u64, column: u64) -> (u64, u32) {
        let (step, lane) = (
            row >> self.lanes.trailing_zeros(),
            row & u64::from(self.lanes - 1),
        );
        let block = step / u64::from(Self::STEPS_IN_A_WORD);
        let word =
            block * self.block_stride + lane * self.lane_stride + column * self.column_stride;
        (word, step as u32 % Self::STEPS_IN_A_WORD)
    }
}

/// A mask in a GPU's memory. A kernel reads it only if its [`Variant`](super::Variant) is masked.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Mask {
    pub words: Global<u32>,
    pub layout: MaskLayout,
}

impl Mask {
    /// For a table that has none.
    pub const NONE: Self = Self {
        words: Global::NONE,
        layout: MaskLayout::new(1, 0, false),
    };

    /// The mask of the rows from this one on, which starts a block.
    pub fn skip_rows(self, rows: u64) -> Self {
        Self {
            words: self.words.skip(self.layout.words(rows)),
            ..self
        }
    }

    /// A cell's bit as the lowest, and above it those of the run's later steps in the same block.
    ///
    /// # Safety
    /// The mask has that row and column.
    #[inline(always)]
    pub(crate) unsafe fn load(self, row: u64, column: u64) -> u32 {
        let (word, bit) = self.layout.place(row, column);
        // SAFETY: the cell's word exists, as the caller guarantees.
        unsafe { self.words.skip(word).load_cached() >> bit }
    }
}
