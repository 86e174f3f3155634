//! The results of the named reductions: an array for each, which is filled where the job's summaries are.

use std::mem::MaybeUninit;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::math::element::ElementType;
use tuplewise_gpu::ops::reduce::{Kind, Output};
use tuplewise_gpu::schedule::finish::{Entries, Finish, OUTPUTS, Results};

use super::{Named, Outputs};
use crate::base::element::Bits;
use crate::base::memory::{prefer_huge_pages, reserve};
use crate::data::place::Place;
use crate::data::table::{BitsTable, Validity, with_bits};
use crate::primitives::traversal::cpu::Thread;
use crate::runtime::cpu::Cpu;
use crate::runtime::parallel;
use crate::{Element, Result, Table};

/// Fewer do not repay a thread.
const ENTRIES_FOR_A_THREAD: usize = 1 << 14;

/// A table of entries for each output that is wanted.
pub struct Finished {
    tables: [Option<BitsTable<'static>>; OUTPUTS],
    /// The addresses of their cells, until they are downloaded.
    results: Results,
    element: ElementType,
    shape: (usize, usize),
    cpu: Cpu,
}

impl Finished {
    /// The memory that an entry takes, for values of this type.
    pub(crate) fn bytes(outputs: Outputs, element: ElementType, has_wide_sums: bool) -> u64 {
        let of = |output: Output| u64::from(Results::bytes(output.kind(), element, has_wide_sums));
        outputs.iter().map(of).sum()
    }

    /// Room for the results, which [`Finished::fill`] is to give every entry. Sums of integers can be read as a
    /// table only if they are not wide.
    pub(crate) fn new(
        (place, cpu): (Place, &Cpu),
        outputs: Outputs,
        (element, has_wide_sums): (ElementType, bool),
        shape: (usize, usize),
    ) -> Result<Self> {
        fn room<B: Bits>(
            place: Place,
            (rows, width): (usize, usize),
        ) -> Result<(Global<u8>, BitsTable<'static>)> {
            let array = place.allocate::<B>((rows as u64).saturating_mul(width as u64))?;
            let cells = array.global().cast();
            Ok((cells, BitsTable::new(array.into_table((rows, width)))))
        }

        let (mut tables, mut cells) = ([const { None }; OUTPUTS], [Global::NONE; OUTPUTS]);
        for output in outputs.iter() {
            let (first, table) = match Results::bytes(output.kind(), element, has_wide_sums) {
                1 => room::<u8>(place, shape),
                2 => room::<u16>(place, shape),
                4 => room::<u32>(place, shape),
                8 => room::<u64>(place, shape),
                _ => room::<u64>(place, (shape.0, 2 * shape.1)),
            }?;
            (cells[output as usize], tables[output as usize]) = (first, Some(table));
        }
        Ok(Self {
            tables,
            results: Results {
                cells,
                has_wide_sums: has_wide_sums.into(),
            },
            element,
            shape,
            cpu: cpu.clone(),
        })
    }

    pub(crate) fn shape(&self) -> (usize, usize) {
        self.shape
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.0 * self.shape.1
    }

    /// Finishes the first `count` entries, waits, and gives the flags that any of them has.
    ///
    /// # Safety
    /// The entries are at the `place` that these results were made for, and are of values of their type. Each goes
    /// to a different one of their numbers. No table of them has been taken.
    pub(crate) unsafe fn fill<E: Entries + Sync>(
        &mut self,
        place: Place,
        entries: E,
        count: usize,
    ) -> Result<u32> {
        let mut finish = Finish {
            entries,
            count: count as u64,
            results: self.results,
            flags: Global::NONE,
        };
        let Place::Gpu(gpu) = place else {
            let of_piece = |piece: usize| {
                let numbers = (piece * ENTRIES_FOR_A_THREAD..count).take(ENTRIES_FOR_A_THREAD);
                // SAFETY: each number is an entry's, and this thread's alone. The caller guarantees the rest.
                let of = |number: usize| unsafe { finish.one::<Thread<f64>>(number as u64) };
                numbers.fold(0, |flags, number| flags | of(number))
            };
            return Ok(match count.div_ceil(ENTRIES_FOR_A_THREAD) {
                0 | 1 => of_piece(0),
                pieces => (self.cpu.install(|| parallel::map_below(pieces, &of_piece)))
                    .into_iter()
                    .fold(0, |all, flags| all | flags),
            });
        };
        let flags = place.holding(vec![0])?;
        finish.flags = flags.global();
        // SAFETY: the flags were just written, and the caller guarantees the rest.
        unsafe {
            (gpu.load_built_in(entries.constants())?).cover(
                count as u64,
                THREADS_IN_A_BLOCK,
                finish,
            )?
        };
        Ok(flags.read(0..1)?[0])
    }

    /// [`Finished::fill`] of one entry on the host.
    ///
    /// # Safety
    /// As for that, and no other thread fills this entry or reads the results.
    #[inline(always)]
    pub(crate) unsafe fn fill_one<E: Entries>(&self, entries: E, number: usize) -> u32 {
        let finish = Finish {
            entries,
            count: 0,
            results: self.results,
            flags: Global::NONE,
        };
        // SAFETY: there is such an entry, for this thread alone, which the caller guarantees.
        unsafe { finish.one::<Thread<f64>>(number as u64) }
    }

    /// Marks each result that is one of the values as missing where the entry has none. The counts were asked for.
    pub(crate) fn mark_missing(&mut self) -> Result<()> {
        let counts = self.tables[Output::Count as usize].clone();
        let counts: Table<u64> = counts
            .and_then(BitsTable::into_table)
            .expect("it was asked for");
        let (counts, width) = (counts.into_vec()?, self.shape.1);
        let validity = Validity::of(self.shape, |row, column| counts[row * width + column] > 0)?;
        for (output, table) in Output::ALL.iter().zip(&mut self.tables) {
            if let (Kind::Value, Some(bits)) = (output.kind(), table) {
                with_bits!(bits, |it| it.validity = validity.clone());
            }
        }
        Ok(())
    }

    /// Those of a reduction that was asked for, of values of the type `T`.
    pub(crate) fn table<T: Element, S: Named>(&self, output: Output) -> Table<'static, S::Cell<T>> {
        assert!(
            S::OUTPUT.kind() == output.kind()
                || (S::OUTPUT.kind(), output.kind()) == (Kind::Real, Kind::Float)
        );
        assert!(T::TYPE == self.element || (T::TYPE.is_float() && output.kind() == Kind::Sum));
        let bits = self.tables[output as usize].clone();
        let bits = bits
            .and_then(BitsTable::into_table)
            .expect("it was asked for");
        // SAFETY: any bits make a number, and an extreme of booleans is one of them, or zero.
        unsafe { Table::from_bits(bits) }
    }

    /// With the outputs of another pass over the same values.
    pub(crate) fn and(mut self, other: Self) -> Self {
        assert_eq!(self.shape, other.shape);
        for (table, other) in self.tables.iter_mut().zip(other.tables) {
            *table = other.or(table.take());
        }
        self
    }

    /// The sums of floats, or the log-sum-exps.
    pub(crate) fn into_floats(mut self, output: Output) -> Result<Vec<f64>> {
        let bits = self.tables[output as usize].take();
        let bits: Table<u64> = bits
            .and_then(BitsTable::into_table)
            .expect("it was asked for");
        Ok(bytemuck::cast_vec(bits.into_vec()?))
    }

    /// The same on the host.
    pub(crate) fn download(mut self) -> Result<Self> {
        for table in &mut self.tables {
            if let Some(bits) = table.take() {
                *table = Some(with_bits!(bits, |it| BitsTable::new(it.download()?)));
            }
        }
        Ok(self)
    }

    /// They are on the host.
    pub(crate) fn reader(&self) -> Reader<'_> {
        let cells = self.tables.each_ref().map(|table| match table {
            Some(bits) => with_bits!(bits, |it| bytemuck::cast_slice(
                it.as_slice().expect("it lies row by row, on the host")
            )),
            None => &[][..],
        });
        Reader {
            cells,
            has_wide_sums: self.results.has_wide_sums != 0,
        }
    }

    /// A value for each number below `count`, made on the device's threads.
    pub(crate) fn tabulate<V: Send>(
        &self,
        count: usize,
        value: impl Fn(usize) -> V + Sync,
    ) -> Result<Vec<V>> {
        let mut values = Vec::new();
        reserve(&mut values, count)?;
        prefer_huge_pages(&mut values);
        let slots = &mut values.spare_capacity_mut()[..count];
        let fill = |first: usize, slots: &mut [MaybeUninit<V>]| {
            for (slot, number) in slots.iter_mut().zip(first..) {
                slot.write(value(number));
            }
        };
        if count <= ENTRIES_FOR_A_THREAD {
            fill(0, slots);
        } else {
            (self.cpu).install(|| parallel::for_each_chunk(slots, ENTRIES_FOR_A_THREAD, &fill));
        }
        // SAFETY: so many have been written.
        unsafe { values.set_len(count) };
        Ok(values)
    }
}

/// The arrays of some [`Finished`] results on the host.
pub struct Reader<'a> {
    cells: [&'a [u8]; OUTPUTS],
    has_wide_sums: bool,
}

impl Reader<'_> {
    /// The bits of an entry's result for values of the type `T`, unless it had too few values. Only its
    /// [`Output::Count`] shows that of an extreme of integers, so a job that can have none asks for it.
    #[inline(always)]
    pub(crate) fn get<T: Element, S: Named>(&self, output: Output, number: usize) -> Option<u128> {
        let (kind, cells) = (S::OUTPUT.kind(), self.cells[output as usize]);
        let read = |cells: &[u8], bytes: usize| {
            let cell = &cells[number * bytes..][..bytes];
            match bytes {
                1 => cell[0].into(),
                2 => bytemuck::pod_read_unaligned::<u16>(cell).into(),
                4 => bytemuck::pod_read_unaligned::<u32>(cell).into(),
                8 => bytemuck::pod_read_unaligned::<u64>(cell).into(),
                _ => {
                    u128::from(bytemuck::pod_read_unaligned::<u64>(&cell[8..])) << 64
                        | u128::from(bytemuck::pod_read_unaligned::<u64>(&cell[..8]))
                }
            }
        };
        let bits = read(
            cells,
            Results::bytes(kind, T::TYPE, self.has_wide_sums) as usize,
        );
        let counts = self.cells[Output::Count as usize];
        let is_some = match kind {
            Kind::Count | Kind::Sum | Kind::Float => true,
            Kind::Value if !T::TYPE.is_float() => counts.is_empty() || read(counts, 8) > 0,
            _ => bits != Results::none(kind, T::TYPE).into(),
        };
        is_some.then_some(bits)
    }
}
