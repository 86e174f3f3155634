//! The kernels that store combinations and permutations. [`Groups`](crate::jobs::product::Groups) explains the terms.
//!
//! ```text
//!  template   0 1 2 3 | 0 1 2 4 | 0 1 3 4     A warp has consecutive rows, and takes their groups in turn. It puts
//!  palette    [a c | c d e]                   the values of a group's head, and then those left for its tails, in a
//!  output                       | a c d e     palette in shared memory. Each cell is then the entry of the palette
//!                                             that the template names, and a lane stores a word of them.
//! ```
//!
//! The template is the same for every group, and stays in the cache. A longer list has no template: its tails have one
//! digit, which counts the rows.

use super::cells::OfSize;
use super::heads::Heads;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::thread_number;
use crate::arch::warp::{WARP_SIZE, lane_id, shuffle_idx, sync_warp, warp_id};
use crate::block::WARPS_IN_A_BLOCK;
use crate::jobs::product::Choices;
use crate::math::index::{Divisor, Taken};

/// What a byte of the template can name.
pub const ENTRIES_IN_A_PALETTE: u32 = 256;
/// A warp's shared memory for the heads of its groups. The longest head fits.
const BYTES_OF_HEADS: u32 = 8 * ENTRIES_IN_A_PALETTE;

/// Stores `rows` rows from `first_row` on, in cells of so many bytes. It is launched with a warp for each
/// `rows_in_a_warp` of them, which have fewer than 2^31 cells. A head has at most a palette's entries.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FillChosen<const BYTES: u32> {
    pub heads: Heads,
    /// A cell for each digit, or [`Global::NONE`] to store the digits themselves.
    pub list: Global<u8>,
    /// The longest group, laid out as the output is, and then a word more. It starts at a multiple of 4.
    pub template: Global<u8>,
    pub output: Global<u8>,
    pub first_row: u64,
    pub rows: u64,
    /// The columns of a sheet: all, or one.
    pub width: Divisor,
    pub sheets: u32,
    pub rows_in_a_warp: u32,
}

impl<const BYTES: u32> Kernel for FillChosen<BYTES> {
    fn shared_bytes(&self) -> u32 {
        WARPS_IN_A_BLOCK * Self::BYTES_OF_A_WARP
    }

    #[inline(always)]
    unsafe fn run(self) {
        let offset = thread_number() / u64::from(WARP_SIZE) * u64::from(self.rows_in_a_warp);
        if offset >= self.rows {
            return;
        }
        let length = (self.rows - offset).min(self.rows_in_a_warp.into());
        let rows = self.first_row + offset..self.first_row + offset + length;
        let (groups, head_width) = (&self.heads.groups, self.heads.groups.head_width() as u32);
        let at_once = Heads::at_once(BYTES_OF_HEADS, head_width * BYTES);
        let heads = Self::palette().skip(ENTRIES_IN_A_PALETTE * BYTES);
        let head = |lane: u32, column: u32| heads.skip((lane * head_width + column) * BYTES);
        // SAFETY: the fields are as they say. The whole warp takes each branch that has a shuffle, and it
        // waits between its stores to its own shared memory and its loads.
        unsafe {
            let mut first = groups.of_row(rows.start, self.heads.binomials);
            if !groups.permutes() {
                self.fill_palette(Taken::default());
            }
            loop {
                let part = self.heads.find(
                    (first, at_once),
                    &rows,
                    #[inline(always)]
                    |column, digit| {
                        let value = OfSize::<BYTES>::load(self.list, digit);
                        OfSize::<BYTES>::store_shared(head(lane_id(), column as u32), value);
                    },
                );
                let (count, are_last) = part.count(length as u32);
                let first_tail =
                    (groups.longest() - u64::from(part.length)).wrapping_sub(part.after);
                sync_warp();
                for lane in 0..count {
                    let mut taken = Taken::default();
                    if groups.permutes() {
                        taken = part.taken(lane);
                        self.fill_palette(taken);
                    }
                    let mut column = lane_id();
                    while column < head_width {
                        let value = OfSize::<BYTES>::load_shared(head(lane, column));
                        OfSize::<BYTES>::store_shared(Self::palette().skip(column * BYTES), value);
                        column += WARP_SIZE;
                    }
                    let halves = [first_tail as u32, (first_tail >> 32) as u32];
                    let tail = u64::from(shuffle_idx(halves[0], lane))
                        | u64::from(shuffle_idx(halves[1], lane)) << 32;
                    let row = offset + u64::from(shuffle_idx(part.start, lane));
                    let rows = shuffle_idx(part.length, lane);
                    sync_warp();
                    self.store_group(row, rows, tail, taken);
                    sync_warp();
                }
                if are_last {
                    break;
                }
                first += u64::from(count);
            }
        }
    }
}

impl<const BYTES: u32> FillChosen<BYTES> {
    const BYTES_OF_A_WARP: u32 = ENTRIES_IN_A_PALETTE * BYTES + BYTES_OF_HEADS;
    /// The cells that a lane stores at once.
    const IN_A_WORD: u32 = OfSize::<BYTES>::SLOT_BYTES / BYTES;

    #[inline(always)]
    fn palette() -> Shared<u8> {
        Shared::at(warp_id() * Self::BYTES_OF_A_WARP)
    }

    /// Sets the entries after the head's, if there is a template.
    ///
    /// # Safety
    /// The warp waits before it reads them.
    #[inline(always)]
    unsafe fn fill_palette(&self, taken: Taken) {
        let (groups, mut place) = (&self.heads.groups, lane_id());
        while !self.template.is_none() && place < groups.places() as u32 {
            let digit = taken.digit(groups.first_place() + u64::from(place));
            let entry = Self::palette().skip((groups.head_width() as u32 + place) * BYTES);
            // SAFETY: the digit is in the list, and where there is a template the palette has all the entries.
            unsafe {
                OfSize::<BYTES>::store_shared(entry, OfSize::<BYTES>::load(self.list, digit))
            };
            place += WARP_SIZE;
        }
    }

    /// Stores so many rows of a group at this `row` of the output. The first has this tail.
    ///
    /// # Safety
    /// The rows are the warp's own, and the palette is their group's.
    #[inline(always)]
    unsafe fn store_group(&self, row: u64, rows: u32, tail: u64, taken: Taken) {
        let (groups, width) = (&self.heads.groups, self.width.get());
        let entry = |number: u32| Self::palette().skip(number * BYTES);
        for sheet in 0..self.sheets {
            let cell = u64::from(sheet) * self.rows + row * width;
            let (output, cells) = (
                self.output.skip(cell * u64::from(BYTES)),
                rows * width as u32,
            );
            // SAFETY: the template has each of the group's cells, and names entries that are set. Without
            // one, a tail is its own digit.
            unsafe {
                if self.template.is_none() {
                    let value = |cell: u32| {
                        let (row, column) = self.width.div_rem_u32(cell);
                        if sheet + column < groups.head_width() as u32 {
                            return OfSize::<BYTES>::load_shared(entry(sheet + column));
                        }
                        let digit = taken.digit(groups.first_place() + tail + u64::from(row));
                        OfSize::<BYTES>::load(self.list, digit)
                    };
                    let word = |first: u32| Self::word(|cell| value(first + cell));
                    Self::store_cells::<1>(output, cells, value, word);
                    continue;
                }
                let names =
                    (self.template).skip(u64::from(sheet) * groups.longest() + tail * width);
                let value = |cell: u32| {
                    OfSize::<BYTES>::load_shared(entry(
                        names.skip(cell.into()).load_cached().into(),
                    ))
                };
                // Each word's names lie alike in the two aligned words that hold them.
                let lead = Self::lead(output, cells);
                let skew = names.skip(lead.into()).misalignment(4);
                let word = |first: u32| match BYTES {
                    1 => {
                        let aligned = names.skip(u64::from(skew).wrapping_neg());
                        let words = aligned.skip(first.into()).cast::<u32>();
                        let both = u64::from(words.load_cached())
                            | u64::from(words.skip(1).load_cached()) << 32;
                        let names = (both >> (8 * skew)) as u32;
                        Self::word(|cell| {
                            OfSize::<1>::load_shared(entry(names >> (8 * cell) & 0xFF))
                        })
                    }
                    _ => Self::word(|cell| value(first + cell)),
                };
                Self::store_cells::<4>(output, cells, value, word);
            }
        }
    }

    #[inline(always)]
    fn word(value: impl Fn(u32) -> u64) -> u64 {
        let mut word = 0;
        crate::unrolled!(CELL in 0 1 2 3 => {
            if CELL < Self::IN_A_WORD {
                word |= value(CELL) << (CELL * BYTES * 8 % 64);
            }
        });
        word
    }

    /// Of so many cells, those that come before the first whole word.
    #[inline(always)]
    fn lead(output: Global<u8>, cells: u32) -> u32 {
        let bytes = OfSize::<BYTES>::SLOT_BYTES;
        ((bytes - output.misalignment(bytes)) % bytes / BYTES).min(cells)
    }

    /// Stores so many cells: whole words by `word` of their first cell, with `TURNS` of them under way in each
    /// lane, and the few at either end by `value`.
    ///
    /// # Safety
    /// The cells are allocated, aligned and the warp's alone.
    #[inline(always)]
    unsafe fn store_cells<const TURNS: u32>(
        output: Global<u8>,
        cells: u32,
        value: impl Fn(u32) -> u64,
        word: impl Fn(u32) -> u64,
    ) {
        let (lead, in_a_word) = (Self::lead(output, cells), Self::IN_A_WORD);
        let words = (cells - lead) / in_a_word;
        let at = |cell: u32| output.skip(u64::from(cell) * u64::from(BYTES));
        // SAFETY: each cell is one lane's, and the words are aligned.
        unsafe {
            let cell = lane_id()
                + if lane_id() < lead {
                    0
                } else {
                    words * in_a_word
                };
            if in_a_word > 1 && cell < cells {
                OfSize::<BYTES>::store(at(cell), value(cell));
            }
            // A turn of the warp stays within whole cache lines. Numbers before the first word wrap.
            let behind = at(lead).address() as u32 / OfSize::<BYTES>::SLOT_BYTES % WARP_SIZE;
            let mut done = 0;
            while done < behind + words {
                let number = |turn: u32| (done + turn * WARP_SIZE + lane_id()).wrapping_sub(behind);
                let mut values = [0; 4];
                crate::unrolled!(TURN in 0 1 2 3 => {
                    if TURN < TURNS && words > 0 {
                        // Without a branch, so that the turns' loads overlap.
                        values[TURN as usize] = word(lead + number(TURN).min(words - 1) * in_a_word);
                    }
                });
                crate::unrolled!(TURN in 0 1 2 3 => {
                    if TURN < TURNS && number(TURN) < words {
                        let at = at(lead + number(TURN) * in_a_word);
                        match BYTES {
                            8 => at.cast().store_streaming(values[TURN as usize]),
                            _ => at.cast().store_streaming(values[TURN as usize] as u32),
                        }
                    }
                });
                done += TURNS * WARP_SIZE;
            }
        }
    }
}

/// Stores `rows` rows, with a thread for each: those with these `numbers`, or else those from `first_row` on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SpellChosen<const BYTES: u32> {
    pub choices: Choices,
    pub binomials: Global<u64>,
    /// As for [`FillChosen`].
    pub list: Global<u8>,
    pub numbers: Global<u64>,
    pub first_row: u64,
    pub rows: u64,
    pub output: Global<u8>,
    /// The cells from one row to the next, and from one column to the next.
    pub strides: [u64; 2],
}

impl<const BYTES: u32> Kernel for SpellChosen<BYTES> {
    #[inline(always)]
    unsafe fn run(self) {
        let row = thread_number();
        if row >= self.rows {
            return;
        }
        // SAFETY: each row is one of the choices', whose binomials and list these are, and has room in the output.
        unsafe {
            let number = match self.numbers.is_none() {
                true => self.first_row + row,
                false => self.numbers.skip(row).load_cached(),
            };
            self.choices.each_digit(
                number,
                self.binomials,
                #[inline(always)]
                |column, digit| {
                    let cell = row * self.strides[0] + column * self.strides[1];
                    let value = OfSize::<BYTES>::load(self.list, digit);
                    OfSize::<BYTES>::store(self.output.skip(cell * u64::from(BYTES)), value);
                },
            );
        }
    }
}
