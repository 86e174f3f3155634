//! The CPU's list of narrow points by `r`. It gathers the columns that are near a packet, and sorts them by index.
//! Each row then takes a register of them at a time, finds its pairs in order, and in a half list skips those before it.

use std::ops::Range;

use bytemuck::Zeroable;
use tuplewise_gpu::jobs::neighbors::systems::Listing;
use tuplewise_gpu::math::triple::Triple;
use tuplewise_gpu::math::vector::{Four, MOST_LANES, Scalar, Twice, Vector};
use tuplewise_gpu::schedule::traversal::{Flags, Memory, NearColumns, Packet, Space, Variant};

use super::listing::{Kept, Page};
use crate::primitives::traversal::cpu::{Thread, each_task, packets};
use crate::runtime::cpu::Cpu;
use crate::runtime::interrupt;
use crate::runtime::simd::{InstructionSet, Simd, Vectorised, prefetch};

/// More are taken in several turns, and their rows are not kept.
const MOST_COLUMNS: usize = 1 << 13;
/// A row's tests of so many make one word.
const IN_A_WORD: usize = u64::BITS as usize;
/// A word's entries are made so many at a time, as a loop of their own number could not be predicted.
const IN_A_STEP: usize = 8;
const DIGIT_BITS: u32 = 9;

/// One pass, for some rows.
pub(super) struct Gathering<'a, T> {
    pub space: &'a Space<T>,
    /// It [suits](Gathering::suits).
    pub variant: Variant,
    pub listing: &'a Listing<T>,
    pub kept: &'a Kept,
    pub instruction_set: InstructionSet,
    pub is_half: bool,
    /// As [`Goal::WIDE`](tuplewise_gpu::jobs::neighbors::systems::Goal::WIDE).
    pub is_wide: bool,
}

/// A column by one image.
#[derive(Clone, Copy)]
struct Column<T> {
    offset: Triple<T>,
    key: u64,
    position: u32,
    /// Whether it makes a pair with the row that has its index.
    meets_itself: bool,
}

/// What one thread works in.
pub(super) struct Room<T> {
    columns: Vec<Column<T>>,
    /// Each column's index above its place among those, and as many words to sort them by.
    order: [Vec<u64>; 2],
    /// In that order, and padded: the three axes, and those of the offsets.
    axes: [Vec<T>; 6],
    keys: Vec<u64>,
    /// Of one row, from the first column that it meets: the squared distances, and a bit for each that is in range.
    squares: Vec<T>,
    near: Vec<u64>,
    entries: Vec<u64>,
    page: Page,
}

impl<T> Default for Room<T> {
    fn default() -> Self {
        Self {
            columns: Vec::new(),
            order: Default::default(),
            axes: Default::default(),
            keys: Vec::new(),
            squares: Vec::new(),
            near: Vec::new(),
            entries: Vec::new(),
            page: Page::default(),
        }
    }
}

/// Only [`Gathering::run`] makes one.
struct Task<'a, T>(&'a Gathering<'a, T>, Range<u32>, &'a mut Room<T>);

impl<T: Simd> Vectorised<T> for Task<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) {
        #[inline(always)]
        fn by<T: Simd, V: Vector<Scalar = T>>(Task(pass, rows, room): Task<T>) {
            for row in packets::<Thread<V>>(&rows) {
                // SAFETY: the caller of `Gathering::run` guarantees the pass and its rows.
                unsafe { pass.packet::<V>(row, room) };
            }
        }
        // Fewer rows than 32 would spend most of their time gathering.
        if const { R::LANES < 8 } {
            by::<T, Twice<Four<R>>>(self)
        } else {
            by::<T, Four<R>>(self)
        }
    }
}

impl<T: Simd> Gathering<'_, T> {
    /// Whether it can do a search by `r` that has this variant.
    pub fn suits(variant: Variant) -> bool {
        variant.goes_by_corners() && variant.is(Flags::PLAIN)
    }

    #[inline(always)]
    fn words_in_an_entry(&self) -> usize {
        if self.is_wide {
            2
        } else {
            size_of::<[T; 2]>() / 8
        }
    }

    /// Searches for the rows at these positions, with a thread for each room.
    ///
    /// # Safety
    /// The space is complete and as the variant says, and the rows are whole groups of it. The listing is as it says,
    /// and its counts start as zeros. The rooms have served no other search.
    pub unsafe fn run(&self, cpu: &Cpu, rows: Range<u32>, rooms: &mut [Room<T>]) {
        each_task(cpu, (rows, 1), rooms, |rows, _, room| {
            T::dispatch(self.instruction_set, Task(self, rows, room))
        });
    }

    /// # Safety
    /// As for [`Gathering::run`]. The row starts a packet, which no other thread takes.
    #[inline(always)]
    unsafe fn packet<V: Vector<Scalar = T>>(&self, first_row: u32, room: &mut Room<T>) {
        let (space, variant) = (self.space, self.variant);
        let own = first_row..space.rows.count.min(first_row + Thread::<V>::ROWS);
        // SAFETY: each position is a point of its set, and the caller guarantees the rest.
        unsafe {
            let mut is_wanted = false;
            // Their counts and addresses lie anywhere, and can be on their way while it gathers.
            for number in own.clone().filter_map(|row| self.number(row)) {
                let count = self.listing.counts.skip(number.into()).address();
                prefetch(std::ptr::without_provenance::<u32>(count as usize));
                self.kept.prefetch(number);
                is_wanted = true;
            }
            if !is_wanted {
                return;
            }
            // The pairs that each row has had in earlier turns.
            let mut lengths = [0; MOST_LANES];
            let (mut rows, mut is_whole) = (0..0, true);
            let mut take_turn = |rows: &Range<u32>, is_whole, room: &mut Room<T>| {
                let lengths = &mut lengths[rows.start.saturating_sub(first_row) as usize..];
                T::dispatch(
                    self.instruction_set,
                    Turn(self, (rows.clone(), is_whole), lengths, room),
                )
            };
            space.each_near::<Thread<V>>(
                variant,
                first_row,
                #[inline(always)]
                |near| {
                    let its_rows = near.rows.start.max(own.start)..near.rows.end.min(own.end);
                    let is_full = room.columns.len() >= MOST_COLUMNS;
                    if its_rows != rows || is_full {
                        take_turn(&rows, is_whole && its_rows != rows, room);
                        (is_whole, rows) = (its_rows != rows, its_rows);
                    }
                    self.gather(near, room);
                },
            );
            take_turn(&rows, is_whole, room);
        }
    }

    /// The number in the listing's arrays of the row at this position, if this pass is to search for it.
    ///
    /// # Safety
    /// The space has the row.
    #[inline(always)]
    unsafe fn number(&self, row: u32) -> Option<u32> {
        // SAFETY: the caller guarantees the row.
        let (index, listing) = (
            unsafe { self.space.rows.index::<Thread<T>>(self.variant, row) },
            self.listing,
        );
        let is_wanted = (listing.first_index..listing.end_index).contains(&index)
            && (listing.starts.is_none() || self.kept.address(index).is_none());
        is_wanted.then(|| index - listing.first_index)
    }

    /// # Safety
    /// They are columns of the space.
    #[inline(always)]
    unsafe fn gather(
        &self,
        NearColumns {
            image,
            first,
            mut bits,
            ..
        }: NearColumns<T>,
        room: &mut Room<T>,
    ) {
        let meets_itself = match self.is_half {
            true => image.is_forward,
            false => !(self.variant.is(Flags::ONE_SET) && image.is_own),
        };
        let (columns, variant) = (self.space.columns, self.variant);
        let (image, image_bits) = (*image, self.listing.image_bits);
        room.columns.extend((0..bits.count_ones()).map(move |_| {
            let position = first + bits.trailing_zeros();
            bits &= bits - 1;
            // SAFETY: the caller guarantees the column.
            let index = unsafe { columns.index::<Thread<T>>(variant, position) };
            Column {
                offset: image.offset,
                key: u64::from(index) << image_bits | image.number,
                position,
                meets_itself,
            }
        }));
    }
}

/// Some rows of one system by the columns in the room, whether those are all that they meet, and the pairs that each has
/// had so far. Only [`Gathering::packet`] makes one.
struct Turn<'a, T>(
    &'a Gathering<'a, T>,
    (Range<u32>, bool),
    &'a mut [u32],
    &'a mut Room<T>,
);

impl<T: Simd> Vectorised<T> for Turn<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) {
        let Turn(pass, (rows, is_whole), lengths, room) = self;
        if room.columns.is_empty() {
            return;
        }
        interrupt::check();
        // SAFETY: the columns and the rows are the space's, and the rows are this thread's.
        unsafe {
            let has_offsets = room.arrange(pass);
            for (row, length) in rows.zip(lengths) {
                let Some(number) = pass.number(row) else {
                    continue;
                };
                let first = match has_offsets {
                    true => room.search::<R, true>(pass, row),
                    false => room.search::<R, false>(pass, row),
                };
                let (listing, words) = (pass.listing, pass.words_in_an_entry());
                let count = match words {
                    1 => room
                        .make_entries(first, |squared, key| [squared.to_word() | key << u32::BITS]),
                    _ => room.make_entries(first, |squared, key| [squared.widen().to_word(), key]),
                };
                let entries = &room.entries[..count * words];
                if !listing.starts.is_none() {
                    let start: u32 = Thread::<T>::load(listing.starts.skip(number.into()));
                    let first = listing
                        .found
                        .cast::<u64>()
                        .skip(u64::from(start + *length) * words as u64);
                    std::ptr::with_exposed_provenance_mut::<u64>(first.address() as usize)
                        .copy_from_nonoverlapping(entries.as_ptr(), entries.len());
                } else if count > 0 {
                    Thread::<T>::store(listing.counts.skip(number.into()), *length + count as u32);
                    match is_whole {
                        true => pass.kept.offer(&mut room.page, number, entries),
                        false => pass.kept.leave_out(),
                    }
                }
                *length += count as u32;
            }
        }
        room.columns.clear();
    }
}

impl<T: Simd> Room<T> {
    /// Sorts the columns, and lays out their axes and keys. Gives whether any has an offset.
    ///
    /// # Safety
    /// They are columns of the pass's space.
    #[inline(always)]
    unsafe fn arrange(&mut self, pass: &Gathering<T>) -> bool {
        let (points, variant) = (pass.space.columns, pass.variant);
        let (columns, image_bits) = (&self.columns[..], pass.listing.image_bits);
        let word =
            |(place, it): (usize, &Column<T>)| it.key >> image_bits << u32::BITS | place as u64;
        self.order[0].clear();
        self.order[0].extend(columns.iter().enumerate().map(word));
        sort_by_upper_halves(&mut self.order);
        let (count, mut has_offsets) = (self.columns.len(), false);
        if self.keys.len() < count + IN_A_WORD {
            self.axes
                .iter_mut()
                .for_each(|axis| axis.resize(count + IN_A_WORD, T::zeroed()));
            self.keys.resize(count + IN_A_WORD, 0);
            self.squares.resize(count + IN_A_WORD, T::zeroed());
            self.near.resize(count.div_ceil(IN_A_WORD), 0);
            self.entries.resize(2 * (count + IN_A_STEP), 0);
        }
        let [x, y, z, a, b, c] = self.axes.each_mut().map(|axis| &mut axis[..count]);
        let (order, keys) = (&self.order[0][..count], &mut self.keys[..count]);
        for place in 0..count {
            let column = &columns[order[place] as u32 as usize];
            // SAFETY: the caller guarantees the column.
            Triple(x[place], y[place], z[place]) =
                unsafe { points.coordinates::<Thread<T>>(variant, column.position) };
            Triple(a[place], b[place], c[place]) = column.offset;
            keys[place] = column.key;
            has_offsets |= column.offset != Triple::zeroed();
        }
        has_offsets
    }

    /// Tests the columns for the row at this position, and gives the first that it meets. The squares have the bits that a
    /// walk gives.
    ///
    /// # Safety
    /// The pass's space has the row.
    #[inline(always)]
    unsafe fn search<R: Vector<Scalar = T>, const HAS_OFFSETS: bool>(
        &mut self,
        pass: &Gathering<T>,
        row: u32,
    ) -> usize {
        let (space, variant, order) = (pass.space, pass.variant, &self.order[0][..]);
        // SAFETY: the caller guarantees the row.
        let (index, point) = unsafe {
            (
                u64::from(space.rows.index::<Thread<T>>(variant, row)),
                space.rows.coordinates::<Thread<T>>(variant, row),
            )
        };
        let (point, limit) = (Triple::<R>::splat(point), R::splat(space.reach.squared));
        let own = order.partition_point(|word| word >> u32::BITS < index);
        let first = if pass.is_half { own } else { 0 };
        let (count, squares) = (
            order.len() - first,
            self.squares.as_chunks_mut::<IN_A_WORD>().0,
        );
        let near = &mut self.near[..count.div_ceil(IN_A_WORD)];
        // The compiler would not inline an array's `map`.
        let words =
            |axis: usize| &self.axes[axis][first..].as_chunks::<IN_A_WORD>().0[..near.len()];
        let axes = [words(0), words(1), words(2), words(3), words(4), words(5)];
        for (word, (near, squares)) in near.iter_mut().zip(squares).enumerate() {
            let mut bits = 0;
            for register in 0..IN_A_WORD / R::LANES {
                let at = register * R::LANES;
                let load = |axis: usize| R::load(&axes[axis][word][at..at + R::LANES]);
                let mut apart = point.minus(Triple(load(0), load(1), load(2)));
                if HAS_OFFSETS {
                    apart = apart.minus(Triple(load(3), load(4), load(5)));
                }
                let squared = apart
                    .2
                    .mul_add(apart.2, apart.1.mul_add(apart.1, apart.0 * apart.0));
                squares[at..at + R::LANES].copy_from_slice(squared.lanes());
                bits |= R::bits(squared.less(limit)) << at;
            }
            *near = bits;
        }
        if let Some(last) = near.last_mut() {
            *last &= u64::MAX >> (count.wrapping_neg() % IN_A_WORD);
        }
        let images = order[own..]
            .iter()
            .take_while(|&word| word >> u32::BITS == index);
        for (at, &word) in (own - first..).zip(images) {
            let is_left_out = !self.columns[word as u32 as usize].meets_itself;
            near[at / IN_A_WORD] &= !(u64::from(is_left_out) << (at % IN_A_WORD));
        }
        first
    }

    /// Of the row that [`Room::search`] has tested from this column on. Gives their number.
    #[inline(always)]
    fn make_entries<const WORDS: usize>(
        &mut self,
        first: usize,
        entry: impl Fn(T, u64) -> [u64; WORDS],
    ) -> usize {
        let near = &self.near[..(self.columns.len() - first).div_ceil(IN_A_WORD)];
        let squares = self.squares.as_chunks::<IN_A_WORD>().0;
        let keys = self.keys[first..].as_chunks::<IN_A_WORD>().0;
        let (entries, mut count) = (self.entries.as_chunks_mut::<WORDS>().0, 0);
        for ((&(mut near), squares), keys) in near.iter().zip(squares).zip(keys) {
            let mut next = count;
            count += near.count_ones() as usize;
            while near != 0 {
                for place in &mut entries[next..][..IN_A_STEP] {
                    let at = near.trailing_zeros() as usize % IN_A_WORD;
                    near &= near.wrapping_sub(1);
                    *place = entry(squares[at], keys[at]);
                }
                next += IN_A_STEP;
            }
        }
        count
    }
}

/// A radix sort of the first list, on the bits that can differ. It is three times as fast as comparing a few hundred.
fn sort_by_upper_halves([words, sorted]: &mut [Vec<u64>; 2]) {
    if words.len() < 1 << (DIGIT_BITS - 3) {
        return words.sort_unstable();
    }
    let differing = words.iter().fold(0, |bits, word| bits | word ^ words[0]);
    sorted.resize(words.len(), 0);
    for shift in (u32::BITS..u64::BITS - differing.leading_zeros()).step_by(DIGIT_BITS as usize) {
        let digit = |word: u64| (word >> shift) as usize % (1 << DIGIT_BITS);
        let (mut places, mut total) = ([0_u16; 1 << DIGIT_BITS], 0);
        words.iter().for_each(|&word| places[digit(word)] += 1);
        for place in &mut places {
            (*place, total) = (total, total + *place);
        }
        for &word in words.iter() {
            sorted[usize::from(places[digit(word)])] = word;
            places[digit(word)] += 1;
        }
        std::mem::swap(words, sorted);
    }
}
