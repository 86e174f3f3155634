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
use crate::arch::bytes::byte_perm;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::opaque::{opaque, pinned};
use crate::arch::shared::Shared;
use crate::arch::thread::thread_number;
use crate::arch::warp::{WARP_SIZE, lane_id, shuffle_idx, sync_warp, warp_id};
use crate::block::WARPS_IN_A_BLOCK;
use crate::jobs::product::Choices;
use crate::math::index::{Divisor, Taken};

/// What a byte of the template can name.
pub const ENTRIES_IN_A_PALETTE: u32 = 256;
/// The zeros before and after a template, which lanes read in vain at the ends of a group.
pub const TEMPLATE_MARGIN: u32 = 4 * WARP_SIZE * (TURNS + 1);
/// The words that a lane has under way.
const TURNS: u32 = 3;
/// A warp's shared memory for the heads of its groups. The longest head fits.
const BYTES_OF_HEADS: u32 = 8 * ENTRIES_IN_A_PALETTE;

/// Stores `rows` rows from `first_row` on, in cells of so many bytes. It is launched with a warp for each
/// `rows_in_a_warp` of them, which have less than 2 GiB. A head has at most a palette's entries.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FillChosen<const BYTES: u32> {
    pub heads: Heads,
    /// A cell for each digit, or [`Global::NONE`] to store the digits themselves.
    pub list: Global<u8>,
    /// The longest group, laid out as the output is, between its margins. It starts at a multiple of 4.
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
        WARPS_IN_A_BLOCK * (Self::BYTES_OF_A_PALETTE + BYTES_OF_HEADS)
    }

    #[inline(always)]
    unsafe fn run(self) {
        // The last groups of combinations are short and slow, so those start first.
        let warps = self.rows.div_ceil(self.rows_in_a_warp.max(1).into());
        let Some(warp) = (warps - 1).checked_sub(thread_number() / u64::from(WARP_SIZE)) else {
            return;
        };
        let offset = warp * u64::from(self.rows_in_a_warp);
        let length = (self.rows - offset).min(self.rows_in_a_warp.into());
        let rows = self.first_row + offset..self.first_row + offset + length;
        let (groups, head_width) = (&self.heads.groups, self.heads.groups.head_width() as u32);
        let at_once = Heads::at_once(BYTES_OF_HEADS, head_width * BYTES);
        let heads =
            Shared::at(WARPS_IN_A_BLOCK * Self::BYTES_OF_A_PALETTE + warp_id() * BYTES_OF_HEADS);
        let output = (self.output).skip(offset * self.width.get() * u64::from(BYTES));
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
                let width = self.width.get() as u32;
                let (first_cell, cells) = (part.start.wrapping_mul(width), part.length * width);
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
                    let output = output.skip((shuffle_idx(first_cell, lane) * BYTES).into());
                    let (cells, tail) = (
                        shuffle_idx(cells, lane),
                        shuffle_idx(first_tail as u32, lane),
                    );
                    sync_warp();
                    if self.template.is_none() {
                        let high = u64::from(shuffle_idx((first_tail >> 32) as u32, lane));
                        self.store_counted(output, cells, high << 32 | u64::from(tail), taken);
                    } else {
                        self.store_named(output, cells, self.template.skip((tail * width).into()));
                    }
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
    const BYTES_OF_A_PALETTE: u32 = ENTRIES_IN_A_PALETTE * BYTES;
    /// The cells that a lane stores at once.
    const IN_A_WORD: u32 = OfSize::<BYTES>::SLOT_BYTES / BYTES;

    #[inline(always)]
    fn palette() -> Shared<u8> {
        Shared::at(warp_id() * Self::BYTES_OF_A_PALETTE)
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

    /// # Safety
    /// The entry is set, and the warp has waited for it.
    #[inline(always)]
    unsafe fn entry(number: u32) -> u64 {
        // SAFETY: the caller guarantees the entry.
        unsafe { OfSize::<BYTES>::load_shared(Self::palette().skip(number * BYTES)) }
    }

    /// Stores so many `cells` of a group in each sheet, as the template `names` them from here on.
    ///
    /// # Safety
    /// The cells are the warp's own, and the palette is their group's.
    #[inline(always)]
    unsafe fn store_named(&self, mut output: Global<u8>, cells: u32, mut names: Global<u8>) {
        for _ in 0..self.sheets {
            (output, names) = (
                Global::new(opaque(output.address())),
                Global::new(opaque(names.address())),
            );
            // Each word's names lie alike in the two aligned words that hold them.
            let skew = names.skip(Self::lead(output, cells).into()).misalignment(4);
            // SAFETY: the template and its margins have each name that is read, and those are of entries that
            // are set.
            unsafe {
                let value =
                    |address: u64| Self::entry(Global::<u8>::new(address).load_cached().into());
                let word = |address: u64| match BYTES {
                    1 => {
                        let words = Global::<u32>::new(address);
                        let (low, high) = (words.load_cached(), words.skip(1).load_cached());
                        let both = u64::from(high) << 32 | u64::from(low);
                        Self::bytes_named((both >> (8 * skew)) as u32).into()
                    }
                    _ => Self::word(|cell| value(address + cell)),
                };
                let origin = names.address() - if BYTES == 1 { skew.into() } else { 0 };
                let end = |cell: u32| value(names.address() + u64::from(cell));
                Self::store_cells::<TURNS>(output, cells, end, (origin, word));
            }
            output = output.skip(self.rows * u64::from(BYTES));
            names = names.skip(self.heads.groups.longest());
        }
    }

    /// # Safety
    /// A cell is a byte, and the four entries are as for [`FillChosen::entry`].
    #[inline(always)]
    unsafe fn bytes_named(names: u32) -> u32 {
        // A palette has 256 bytes, so the warp's number above a name is the entry's address.
        // SAFETY: the caller guarantees the entries.
        let load =
            |address| unsafe { OfSize::<1>::load_shared(Shared::at(0).skip(address)) as u32 };
        let [a, b, c, d] = [
            load(byte_perm::<0x5540>(names, warp_id())),
            load(byte_perm::<0x5541>(names, warp_id())),
            load(byte_perm::<0x5542>(names, warp_id())),
            load(byte_perm::<0x5543>(names, warp_id())),
        ];
        byte_perm::<0x5410>(byte_perm::<0x40>(a, b), byte_perm::<0x40>(c, d))
    }

    /// As [`FillChosen::store_named`], where a tail is one digit, and the first row has this one.
    ///
    /// # Safety
    /// As there; and the group has taken those digits.
    #[inline(always)]
    unsafe fn store_counted(&self, mut output: Global<u8>, cells: u32, tail: u64, taken: Taken) {
        let groups = &self.heads.groups;
        for sheet in 0..self.sheets {
            // SAFETY: a cell outside the group stands for its last, so the entry is set or the digit is in the list.
            unsafe {
                let value = |cell: u64| {
                    let (row, column) = self.width.div_rem_u32((cell as u32).min(cells - 1));
                    if sheet + column < groups.head_width() as u32 {
                        return Self::entry(sheet + column);
                    }
                    let digit = taken.digit(groups.first_place() + tail + u64::from(row));
                    OfSize::<BYTES>::load(self.list, digit)
                };
                let word = |first: u64| Self::word(|cell| value(first.wrapping_add(cell)));
                Self::store_cells::<1>(output, cells, |cell| value(cell.into()), (0, word));
            }
            output = output.skip(self.rows * u64::from(BYTES));
        }
    }

    #[inline(always)]
    fn word(value: impl Fn(u64) -> u64) -> u64 {
        let mut word = 0;
        crate::unrolled!(CELL in 0 1 2 3 => {
            if CELL < Self::IN_A_WORD {
                word |= value(CELL.into()) << (CELL * BYTES * 8 % 64);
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

    /// Stores so many cells: whole words by `word` of `origin` plus their first cell, with `AT_ONCE` under way in each lane, and
    /// the few cells at either end by `value`. So that no load waits for a branch, `word` is also asked for
    /// cells just outside, whose numbers may have wrapped.
    ///
    /// # Safety
    /// The cells are allocated, aligned and the warp's alone.
    #[inline(always)]
    unsafe fn store_cells<const AT_ONCE: u32>(
        output: Global<u8>,
        cells: u32,
        value: impl Fn(u32) -> u64,
        (origin, word): (u64, impl Fn(u64) -> u64),
    ) {
        let (lead, in_a_turn) = (Self::lead(output, cells), WARP_SIZE * Self::IN_A_WORD);
        let in_words = (cells - lead) / Self::IN_A_WORD * Self::IN_A_WORD;
        let at = |cell: u64| output.skip(cell.wrapping_mul(BYTES.into()));
        // SAFETY: each cell is one lane's, and the words are aligned.
        unsafe {
            let cell = lane_id() + if lane_id() < lead { 0 } else { in_words };
            if Self::IN_A_WORD > 1 && cell < cells {
                OfSize::<BYTES>::store(at(cell.into()), value(cell));
            }
            // A turn of the warp stays within whole cache lines.
            let behind = at(lead.into()).address() as u32 / (BYTES * Self::IN_A_WORD) % WARP_SIZE
                * Self::IN_A_WORD;
            let mut past_lead = (lane_id() * Self::IN_A_WORD) as i32 - behind as i32;
            let first = (i64::from(past_lead) + i64::from(lead)) as u64;
            let (mut source, mut target) = (origin.wrapping_add(first), at(first));
            while past_lead < in_words as i32 {
                let later = |turn: u32| source.wrapping_add((turn * in_a_turn).into());
                let at = |turn: u32| target.skip((turn * in_a_turn * BYTES).into());
                let mut values = [0; 4];
                crate::unrolled!(TURN in 0 1 2 3 => {
                    if TURN < AT_ONCE {
                        // Or else the compiler moves the loads into the branch of their store.
                        let word = word(later(TURN));
                        values[TURN as usize] = word >> 32 << 32 | u64::from(pinned(word as u32));
                    }
                });
                crate::unrolled!(TURN in 0 1 2 3 => {
                    if TURN < AT_ONCE && ((past_lead + (TURN * in_a_turn) as i32) as u32) < in_words {
                        match BYTES {
                            8 => at(TURN).cast().store_streaming(values[TURN as usize]),
                            _ => at(TURN).cast().store_streaming(values[TURN as usize] as u32),
                        }
                    }
                });
                (source, target) = (
                    opaque(later(AT_ONCE)),
                    Global::new(opaque(at(AT_ONCE).address())),
                );
                past_lead += (AT_ONCE * in_a_turn) as i32;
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
