//! Scan, compaction and radix sort of lists on a GPU, for any job. Each call only queues its kernels,
//! unless it says that it waits.

use std::sync::Arc;

use bytemuck::Pod;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::arch::warp::WARP_SIZE;
use tuplewise_gpu::block::sort::{
    CountDigits, CountFlags, Counts, FLAGS_IN_A_RUN, KEYS_IN_A_TILE, Key, MOST_DIGIT_BITS,
    NumberPlaces, Pass, Scan, ScanDigits, Scatter, Select, Take, VALUES_IN_A_MOVE,
    VALUES_IN_A_TILE, Widen,
};

use crate::Result;
use crate::runtime::gpu::{Buffer, Gpu};

/// Up to [`MOST_ROWS`](tuplewise_gpu::jobs::unique::MOST_ROWS) values in a GPU's memory.
pub(crate) struct List<T> {
    pub buffer: Buffer,
    pub len: u32,
    element: std::marker::PhantomData<T>,
}

impl<T: Pod> List<T> {
    /// Its values are nothing in particular.
    pub fn new(gpu: &Arc<Gpu>, len: u32) -> Result<Self> {
        Ok(Self {
            buffer: gpu.allocate::<T>(len.into())?,
            len,
            element: std::marker::PhantomData,
        })
    }

    /// The first values of a buffer.
    pub fn of(buffer: Buffer, len: u32) -> Self {
        assert!(u64::from(len) * size_of::<T>() as u64 <= buffer.bytes);
        Self {
            buffer,
            len,
            element: std::marker::PhantomData,
        }
    }

    /// Copies of a value of up to 8 bytes.
    pub fn filled(gpu: &Arc<Gpu>, len: u32, value: T) -> Result<Self> {
        Ok(Self {
            buffer: gpu.filled(len.into(), value)?,
            len,
            element: std::marker::PhantomData,
        })
    }

    /// It waits.
    pub fn from_slice(gpu: &Arc<Gpu>, values: &[T]) -> Result<Self> {
        let list = Self::new(gpu, values.len() as u32)?;
        list.buffer.write(0, values).map(|()| list)
    }

    pub fn global(&self) -> Global<T> {
        self.buffer.global()
    }

    pub fn global_or_none(list: Option<&Self>) -> Global<T> {
        list.map_or(Global::NONE, Self::global)
    }

    fn gpu(&self) -> &Arc<Gpu> {
        &self.buffer.gpu
    }
}

impl List<u32> {
    /// Its values at these places.
    ///
    /// # Safety
    /// Each place is below `self.len`.
    pub unsafe fn take(&self, places: &Self) -> Result<Self> {
        let taken = Self::new(self.gpu(), places.len)?;
        let take = Take {
            values: self.global(),
            places: places.global(),
            taken: taken.global(),
            count: places.len.into(),
        };
        // SAFETY: the caller guarantees that each place is below `self.len`, and `taken` has room for them all.
        unsafe { self.gpu().cover(take.count, VALUES_IN_A_MOVE, take) }.map(|()| taken)
    }

    pub fn widened(&self) -> Result<List<u64>> {
        let wide = List::new(self.gpu(), self.len)?;
        let widen = Widen {
            narrow: self.global(),
            wide: wide.global(),
            count: self.len.into(),
        };
        // SAFETY: they have one length.
        unsafe { self.gpu().cover(widen.count, VALUES_IN_A_MOVE, widen) }.map(|()| wide)
    }

    /// Replaces each value by the sum of those before it, and gives a list of the one sum of all,
    /// which must fit 32 bits.
    pub fn scan(&mut self) -> Result<Self> {
        // SAFETY: a thread reads its values before it writes their sums.
        unsafe { self.scan_of(self.global()) }
    }

    /// [`List::scan`] of other values.
    ///
    /// # Safety
    /// There are as many as this list has.
    pub unsafe fn scan_of(&mut self, values: Global<u32>) -> Result<Self> {
        let (gpu, tiles) = (self.gpu(), self.len.div_ceil(VALUES_IN_A_TILE).max(1));
        let mut totals = Self::new(gpu, tiles)?;
        let launch = |starts, sums, totals| {
            let scan = Scan {
                values,
                starts,
                sums,
                totals,
                count: self.len,
            };
            // SAFETY: there are as many sums as values, and the other two have a word for each tile.
            unsafe { gpu.cover(tiles.into(), 1, scan) }
        };
        if tiles == 1 {
            return launch(Global::NONE, self.global(), totals.global()).map(|()| totals);
        }
        launch(Global::NONE, Global::NONE, totals.global())?;
        let total = totals.scan()?;
        launch(totals.global(), self.global(), Global::NONE).map(|()| total)
    }
}

/// Flags that have been counted, and so can be compacted.
pub(crate) struct Marks {
    pub flags: List<u8>,
    /// How many are set.
    pub count: u32,
    runs: List<u32>,
}

impl Marks {
    const WARPS: u32 = THREADS_IN_A_BLOCK / WARP_SIZE;
    const FLAGS_IN_A_BLOCK: u32 = Self::WARPS * FLAGS_IN_A_RUN;

    /// It waits.
    pub fn new(flags: List<u8>) -> Result<Self> {
        let gpu = flags.gpu();
        let mut runs = List::new(
            gpu,
            flags.len.div_ceil(Self::FLAGS_IN_A_BLOCK) * Self::WARPS,
        )?;
        let count_flags = CountFlags {
            flags: flags.global(),
            runs: runs.global(),
            count: flags.len,
        };
        // SAFETY: there is a run for each warp.
        unsafe { gpu.cover(flags.len.into(), Self::FLAGS_IN_A_BLOCK, count_flags)? };
        let mut count = [0];
        runs.scan()?.buffer.read(0, &mut count)?;
        Ok(Self {
            flags,
            count: count[0],
            runs,
        })
    }

    /// The places of those that are set, ascending.
    pub fn places(&self) -> Result<List<u32>> {
        let places = List::new(self.flags.gpu(), self.count)?;
        // SAFETY: the list has a place for each set flag.
        unsafe { self.select(places.global(), Global::NONE, Global::NONE) }.map(|()| places)
    }

    /// For each place, the number of the last set flag at or before it.
    pub fn numbers(&self) -> Result<List<u32>> {
        let numbers = List::new(self.flags.gpu(), self.flags.len)?;
        // SAFETY: the list has a number for each flag.
        unsafe { self.select(Global::NONE, numbers.global(), Global::NONE) }.map(|()| numbers)
    }

    /// For each of these places, the number of flags that are set before it.
    ///
    /// # Safety
    /// Each is the place of a flag.
    pub unsafe fn numbers_at(&self, places: &List<u32>) -> Result<List<u32>> {
        let gpu = self.flags.gpu();
        let packed = List::new(gpu, self.flags.len.div_ceil(WARP_SIZE))?;
        let numbers = List::new(gpu, places.len)?;
        let number = NumberPlaces {
            packed: packed.global(),
            places: places.global(),
            numbers: numbers.global(),
            count: places.len.into(),
        };
        // SAFETY: there is a word for each 32 flags and a number for each place, which the caller guarantees.
        unsafe {
            self.select(Global::NONE, Global::NONE, packed.global())?;
            gpu.cover(number.count, VALUES_IN_A_MOVE, number)?;
        }
        Ok(numbers)
    }

    /// # Safety
    /// Each list has the room that [`Select`] says, unless it is [`Global::NONE`].
    unsafe fn select(
        &self,
        places: Global<u32>,
        numbers: Global<u32>,
        packed: Global<u64>,
    ) -> Result<()> {
        let (gpu, count) = (self.flags.gpu(), self.flags.len);
        let select = Select {
            flags: self.flags.global(),
            runs: self.runs.global(),
            places,
            numbers,
            packed,
            count,
        };
        // SAFETY: the runs are these flags', and the caller guarantees the room in the lists.
        unsafe { gpu.cover(count.into(), Self::FLAGS_IN_A_BLOCK, select) }
    }
}

impl<K: Key> List<K> {
    /// Sorts keys that have at most this many `bits`, and their `values` with them, which are by default
    /// their places. Equal keys keep their order. It needs a second copy of both, and up to half a byte a key.
    pub fn sorted(self, mut values: Option<List<u32>>, bits: u32) -> Result<(Self, List<u32>)> {
        let (gpu, count, mut keys) = (&Arc::clone(self.gpu()), self.len, self);
        assert!(values.as_ref().is_none_or(|values| values.len == count));
        // Short digits move faster, so the passes share the bits evenly.
        let passes = bits.div_ceil(MOST_DIGIT_BITS).max(1);
        let (digit_bits, tiles) = (bits.div_ceil(passes), count.div_ceil(KEYS_IN_A_TILE));
        // The counts of a single tile are the totals.
        let for_totals = u32::from(tiles > 1) << digit_bits;
        let words = List::<u32>::new(gpu, for_totals + (tiles << digit_bits))?;
        let mut shift = 0;
        for passes_left in (1..=passes).rev() {
            let (sorted_keys, sorted_values) = (Self::new(gpu, count)?, List::new(gpu, count)?);
            let own_bits = (bits - shift).div_ceil(passes_left);
            let counts = Counts {
                in_tiles: words.global().skip(for_totals.into()),
                totals: words.global(),
                digits: 1 << own_bits,
                tiles,
            };
            let pass = Pass {
                keys: keys.global(),
                counts,
                count,
                shift,
            };
            let scatter = Scatter {
                pass,
                values: List::global_or_none(values.as_ref()),
                sorted_keys: sorted_keys.global(),
                sorted_values: sorted_values.global(),
            };
            // SAFETY: the lists have the lengths that the kernels say, and the counts are these keys'.
            unsafe {
                gpu.cover(count.into(), KEYS_IN_A_TILE, CountDigits { pass })?;
                if tiles > 1 {
                    gpu.cover(counts.digits.into(), 1, ScanDigits(counts))?;
                }
                gpu.cover(count.into(), KEYS_IN_A_TILE, scatter)?;
            }
            shift += own_bits;
            (keys, values) = (sorted_keys, Some(sorted_values));
        }
        Ok((keys, values.expect("there is at least one pass")))
    }
}
