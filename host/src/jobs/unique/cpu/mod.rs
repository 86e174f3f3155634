//! The CPU schedule of `unique`: find each row's first equal, list those firsts, and put them in order.
//! Threads take blocks of rows, and share one hash table.

mod cells;
mod codes;
mod order;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use tuplewise_gpu::jobs::unique::{Code, KeyColumns, Slots};

use super::keys::{Order, Placed, cells_of};
use crate::base::element::Bits;
use crate::base::memory::allocate;
use crate::base::progress::PartWay;
use crate::data::table::{AnyTable, BitsTable, Strides, View, with_bits};
use crate::runtime::cpu::Cpu;
use crate::runtime::parallel;
use crate::runtime::simd::prefetch;
use crate::{Result, Table};

/// Long enough to repay handing it to a thread, and to stream a column's cells.
pub(crate) const ROWS_IN_A_BLOCK: usize = 4096;
/// Scattered memory is asked for this many rows before it is needed, so that the misses overlap.
const ROWS_AHEAD: usize = 24;
/// From so many rows, a glance at the first few takes far less time than a pass over all.
const LEAST_ROWS_TO_GLANCE: u32 = 1024;
/// Column-major rows are compared about this much at a time, which keeps their firsts in the cache.
const BYTES_IN_A_PASS: u64 = 1 << 20;

/// The groups of equal keys.
pub(crate) struct Groups<'a> {
    cpu: &'a Cpu,
    keys: Placed<'a>,
    /// Each row's first, unless the groups are runs.
    firsts: Option<Vec<u32>>,
    /// Each group's first row.
    pub index: Vec<u32>,
}

impl<'a> Groups<'a> {
    /// # Panics
    /// If `keys` were placed on a GPU.
    pub fn find(cpu: &'a Cpu, keys: Placed<'a>, part_way: &mut PartWay) -> Result<Self> {
        assert!(keys.parts.iter().all(|part| part.resident().is_none()));
        let (firsts, mut index, is_in_order) = cpu.enter(|| -> Result<_> {
            if keys.order == Order::Consecutive {
                // SAFETY: the keys are on the host, as asserted, and no row is compared with a later one.
                let differs = unsafe { differences(&keys, |row| row.saturating_sub(1)) }?;
                let starts = rows_where(keys.rows, |row| row == 0 || differs[row])?;
                return Ok((None, starts, true));
            }
            // SAFETY: the keys are on the host, as asserted, and the code is theirs.
            let (firsts, table) = unsafe {
                let code = keys.code(LEAST_ROWS_TO_GLANCE, |key, rows| {
                    Ok(codes::spreads(key, rows))
                })?;
                match code.and_then(|it| Some((it, keys.slots_for(&it)?))) {
                    Some((code, slots)) => {
                        let (firsts, table) = codes::first_equals(&code, slots, keys.rows)?;
                        (firsts, (keys.order == Order::Sorted).then_some(table))
                    }
                    None => (first_equals(&keys, code)?, None),
                }
            };
            let index = match &table {
                Some(table) => table.firsts()?,
                None => rows_where(keys.rows, |row| firsts[row] as usize == row)?,
            };
            Ok((
                Some(firsts),
                index,
                keys.order == Order::First || table.is_some(),
            ))
        })?;
        part_way(0.5)?;
        if !is_in_order {
            // SAFETY: the keys are on the host, as asserted, and the index lists rows of them.
            unsafe { order::sort(cpu, &keys, &mut index, part_way) }?;
        }
        Ok(Self {
            cpu,
            keys,
            firsts,
            index,
        })
    }

    /// Each row's group.
    pub fn inverse(&self) -> Result<Vec<u32>> {
        let mut inverse = allocate::<u32>(self.keys.rows as usize)?;
        let Some(firsts) = &self.firsts else {
            self.cpu.enter(|| {
                in_blocks(&mut inverse, |start, block| {
                    let mut runs = self.index.partition_point(|&first| first < start);
                    for (row, group) in (start..).zip(block) {
                        runs += usize::from(self.index.get(runs) == Some(&row));
                        *group = runs as u32 - 1;
                    }
                })
            });
            return Ok(inverse);
        };
        // Only the firsts' places are written before they are read, and they keep their values.
        let groups = atomics(&mut inverse);
        self.cpu.enter(|| {
            parallel::for_each(
                self.index.chunks(ROWS_IN_A_BLOCK).enumerate(),
                |(number, index)| {
                    for (group, &first) in (number * ROWS_IN_A_BLOCK..).zip(index) {
                        groups[first as usize].store(group as u32, Relaxed);
                    }
                },
            );
            let blocks = groups
                .chunks(ROWS_IN_A_BLOCK)
                .zip(firsts.chunks(ROWS_IN_A_BLOCK));
            parallel::for_each(blocks, |(block, firsts)| {
                for (group, &first) in block.iter().zip(firsts) {
                    group.store(groups[first as usize].load(Relaxed), Relaxed);
                }
            });
        });
        Ok(inverse)
    }

    /// The rows in each group, given [`Groups::inverse`].
    pub fn counts(&self, inverse: &[u32]) -> Result<Vec<u32>> {
        let mut counts = allocate::<u32>(self.index.len())?;
        inverse
            .iter()
            .for_each(|&group| counts[group as usize] += 1);
        Ok(counts)
    }

    /// Each group's first row, whole.
    pub fn rows(&self) -> Result<Vec<AnyTable<'static>>> {
        let gathered = |part: &AnyTable| {
            // SAFETY: the table and the cells are those of one part of the keys.
            let bits = unsafe {
                with_bits!(&part.bits, |table| BitsTable::new(
                    self.gather(table, &cells_of(part))?
                ))
            };
            Ok(part.with_cells(bits))
        };
        self.cpu
            .enter(|| self.keys.parts.iter().map(gathered).collect())
    }

    /// # Safety
    /// `table` is a part of the keys, and `runs` are its [`cells_of`].
    unsafe fn gather<B: Bits>(
        &self,
        table: &Table<B>,
        runs: &[KeyColumns],
    ) -> Result<Table<'static, B>> {
        let (rows, width) = (self.index.len(), table.width());
        let mut values = allocate::<B>(rows.saturating_mul(width))?;
        // SAFETY: the cells are those of the table, and the index lists rows of it.
        let copy = |cells: KeyColumns, output: &mut [B]| unsafe {
            let rows_at_once = ROWS_IN_A_BLOCK.div_ceil(cells.columns as usize);
            let blocks = output.chunks_mut(rows_at_once * cells.columns as usize);
            parallel::for_each(
                blocks.zip(self.index.chunks(rows_at_once)),
                |(output, rows)| cells::copy(cells, rows, output),
            );
        };
        let mut strides = Strides::row_major(width);
        match *runs {
            [] => {}
            [cells] if cells.has_solid_rows() || cells.lies_by_rows() => copy(cells, &mut values),
            _ => {
                strides = Strides::column_major(rows);
                let columns = runs.iter().flat_map(|cells| cells.each_column());
                columns
                    .zip(values.chunks_mut(rows))
                    .for_each(|(column, output)| copy(column, output));
            }
        }
        Ok(View::owning(values, (rows, width), strides).into_table())
    }
}

/// Each row's first equal, by a hash table.
///
/// # Safety
/// The keys are on the host, and any code is theirs.
unsafe fn first_equals(keys: &Placed, code: Option<Code>) -> Result<Vec<u32>> {
    let (rows, compared) = (keys.rows as usize, keys.compared());
    let mut firsts = allocate::<u32>(rows)?;
    let mut pending: Option<Vec<bool>> = None;
    let slots = Slots::for_rows(keys.rows);
    let words = u64::from(keys.rows) + (u64::from(keys.rows) + slots.count).div_ceil(2);
    loop {
        // One allocation, as glibc gives several back to the system, and each call then faults them in.
        let mut scratch = allocate::<u64>(usize::try_from(words).unwrap_or(usize::MAX))?;
        let (fingerprints, zeros) = scratch.split_at_mut(rows);
        let seed = keys.new_seed();
        in_blocks(fingerprints, |start, block| {
            // SAFETY: the cells are the keys', and these are rows of them.
            unsafe {
                let Some(code) = &code else {
                    return cells::fingerprint(&compared, seed, start, block);
                };
                cells::encode(code, start, block, |sum, part| sum.wrapping_add(part));
            }
            block
                .iter_mut()
                .for_each(|code| *code = seed.scramble(*code));
        });
        let zeros = bytemuck::cast_slice_mut(zeros);
        meet(fingerprints, pending.as_deref(), slots, zeros, &mut firsts);
        drop(scratch);
        if code.is_some() {
            return Ok(firsts);
        }
        // SAFETY: the caller guarantees that the keys are on the host, and `meet` leaves a row in each first.
        let differs = unsafe { differences(keys, |row| firsts[row as usize]) }?;
        if !bytemuck::cast_slice::<bool, u8>(&differs).contains(&1) {
            return Ok(firsts);
        }
        pending = Some(differs);
    }
}

/// Gives each pending row the first such row that has its fingerprint. `zeros` has one for each row and slot.
fn meet(
    fingerprints: &[u64],
    pending: Option<&[bool]>,
    slots: Slots,
    zeros: &mut [u32],
    firsts: &mut [u32],
) {
    // For each owner, the complement of the least earlier row that came to its slot: zero is none.
    let (earliest, table) = zeros.split_at_mut(firsts.len());
    let (table, shared_earliest) = (atomics(table), atomics(earliest));
    let claim = |slot: u64, value| match table[slot as usize].load(Relaxed) {
        0 => table[slot as usize]
            .compare_exchange(0, value, Relaxed, Relaxed)
            .unwrap_or_else(|held| held),
        held => held,
    };
    let home_ahead = |row: usize| Some(&table[slots.home(*fingerprints.get(row)?) as usize]);
    in_blocks(firsts, |start, block| {
        for (row, owner) in (start..).zip(block) {
            home_ahead(row as usize + 2 * ROWS_AHEAD).inspect(|&slot| prefetch(slot));
            if let Some(likely) =
                home_ahead(row as usize + ROWS_AHEAD).map(|slot| slots.owner_of(slot.load(Relaxed)))
            {
                prefetch(fingerprints.as_ptr().wrapping_add(likely as usize));
            }
            if pending.is_none_or(|pending| pending[row as usize]) {
                *owner = slots.owner(row, |row| fingerprints[row as usize], claim);
                let earliest = &shared_earliest[*owner as usize];
                if row < *owner && !row > earliest.load(Relaxed) {
                    earliest.fetch_max(!row, Relaxed);
                }
            }
        }
    });
    parallel::for_each_chunk(firsts, ROWS_IN_A_BLOCK, &|_, owners| {
        for owner in owners {
            *owner = (*owner).min(!earliest[*owner as usize]);
        }
    });
}

/// Flags each row that differs from the `other` row for it.
///
/// # Safety
/// The keys are on the host, and `other` gives a row of them for each of their rows.
unsafe fn differences(keys: &Placed, other: impl Fn(u32) -> u32 + Sync) -> Result<Vec<bool>> {
    let mut differs = allocate::<bool>(keys.rows as usize)?;
    let column_bytes = |cells: &KeyColumns| u64::from(keys.rows) * u64::from(cells.element.bytes());
    let mut pieces = keys.compared().into_iter().flat_map(|cells| {
        let at_once = if cells.lies_by_rows() {
            cells.columns
        } else {
            BYTES_IN_A_PASS.div_ceil(column_bytes(&cells)) as u32
        };
        let firsts = (0..cells.columns).step_by(at_once as usize);
        firsts.map(move |first| cells.part(first, at_once.min(cells.columns - first)))
    });
    while let Some(first) = pieces.next() {
        let (mut pass, mut bytes) = (vec![first], column_bytes(&first) * u64::from(first.columns));
        while bytes < BYTES_IN_A_PASS
            && let Some(cells) = pieces.next()
        {
            bytes += column_bytes(&cells) * u64::from(cells.columns);
            pass.push(cells);
        }
        in_blocks(&mut differs, |start, block| {
            // SAFETY: the cells are the keys', and the caller guarantees that `other` gives rows of them.
            pass.iter()
                .for_each(|&cells| unsafe { cells::compare(cells, start, &other, block) });
        });
    }
    Ok(differs)
}

/// The rows that pass a test, ascending.
fn rows_where(rows: u32, passes: impl Fn(usize) -> bool + Sync) -> Result<Vec<u32>> {
    let block = |number: usize| {
        let start = number * ROWS_IN_A_BLOCK;
        start..(start + ROWS_IN_A_BLOCK).min(rows as usize)
    };
    let blocks = (rows as usize).div_ceil(ROWS_IN_A_BLOCK);
    let counts = parallel::map_below(blocks, &|number| {
        block(number).filter(|&row| passes(row)).count()
    });
    let mut passing = allocate::<u32>(counts.iter().sum())?;
    let mut rest = passing.as_mut_slice();
    let outputs = counts
        .iter()
        .filter_map(|&count| rest.split_off_mut(..count));
    parallel::for_each(outputs.enumerate(), |(number, output)| {
        // Writing every row, and moving on only past those that pass, leaves no branch to mispredict.
        let mut filled = 0;
        for row in block(number) {
            let Some(place) = output.get_mut(filled) else {
                break;
            };
            *place = row as u32;
            filled += usize::from(passes(row));
        }
    });
    Ok(passing)
}

/// Gives threads the blocks of a list that has a value for each row, with each block's first row. They
/// take them in order, so that a slot's owner is mostly its first row, and those lie close together.
fn in_blocks<T: Send>(list: &mut [T], work: impl Fn(u32, &mut [T]) + Sync) {
    // Shorter blocks share a few very wide rows among the threads.
    let length = list
        .len()
        .div_ceil(4 * rayon::current_num_threads())
        .clamp(1, ROWS_IN_A_BLOCK);
    parallel::in_turn(list.chunks_mut(length).enumerate(), |(number, block)| {
        work((number * length) as u32, block)
    });
}

fn atomics(values: &mut [u32]) -> &[AtomicU32] {
    const { assert!(align_of::<AtomicU32>() == align_of::<u32>()) };
    // SAFETY: the types have one layout, and nothing else can reach the values meanwhile.
    unsafe { std::slice::from_raw_parts(values.as_mut_ptr().cast(), values.len()) }
}
