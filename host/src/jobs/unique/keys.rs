//! Rows to be grouped, checked: which of their cells are compared, where those lie, and what grouping
//! them takes.

use std::hash::{BuildHasher, RandomState};
use std::ops::Deref;
use std::sync::Arc;

use tuplewise_gpu::jobs::unique::{Code, KeyColumns, MOST_COLUMNS, MOST_ROWS, Seed, Spread};

use super::digits::Digits;
use crate::base::element::Bits;
use crate::base::error::require;
use crate::data::resident::Resident;
use crate::data::table::{AnyTable, BitsTable, Storage, with_bits};
use crate::runtime::gpu::Gpu;
use crate::{Device, Error, Result, Table};

/// The order of the groups.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Order {
    First,
    Sorted,
    /// Also, only neighbours are grouped.
    Consecutive,
}

/// From this many rows an automatic device starts a GPU: a laptop's CPU groups them in about the half
/// second that starting one takes.
const ROWS_THAT_REPAY_A_GPU: u32 = 30_000_000;

pub(crate) struct Keys<'a> {
    pub parts: Vec<AnyTable<'a>>,
    pub rows: u32,
    pub order: Order,
    /// The columns that are compared, or `None` for all.
    columns: Option<Vec<usize>>,
    pub fingerprint_mask: u64,
}

/// [`Keys`] whose cells all have addresses on one processor.
pub(crate) struct Placed<'a>(Keys<'a>);

impl<'a> Deref for Placed<'a> {
    type Target = Keys<'a>;

    fn deref(&self) -> &Keys<'a> {
        &self.0
    }
}

impl<'a> Keys<'a> {
    /// The parts have the same number of rows.
    pub fn new(
        parts: Vec<AnyTable<'a>>,
        columns: Option<Vec<usize>>,
        order: Order,
    ) -> Result<Self> {
        let rows = parts.first().map_or(0, |part| part.shape().0);
        require!(
            rows <= MOST_ROWS as usize,
            "there are {rows} rows to group, and the limit is {MOST_ROWS}"
        );
        let mut columns_before = 0;
        for part in &parts {
            if let Some((row, column)) = with_bits!(&part.bits, |table| table.first_missing()) {
                return Err(Error::invalid(format!(
                    "rows are grouped by their values, and row {row}, column {} is missing; give the missing cells a value of their own",
                    column.saturating_add(columns_before)
                )));
            }
            columns_before = part.shape().1.saturating_add(columns_before);
        }
        let keys = Self {
            parts,
            rows: rows as u32,
            order,
            columns,
            fingerprint_mask: u64::MAX,
        };
        let width = keys.width();
        let most = width.max(keys.columns.as_ref().map_or(0, Vec::len));
        require!(
            most <= MOST_COLUMNS as usize,
            "the rows to group have {most} columns, and the limit is {MOST_COLUMNS}"
        );
        for &column in keys.columns.iter().flatten() {
            require!(
                column < width,
                "there is no column {column} to compare: the rows have {width}, counting from 0"
            );
        }
        Ok(keys)
    }

    /// The GPU to group them on, or `None` for the CPU. The job may have `others` tables on a GPU, and
    /// needs at most `more` bytes besides [`Keys::working_bytes`]. A GPU must hold all of that; if it
    /// cannot, an automatic device that has the choice takes the CPU.
    pub fn choose_gpu<'d, 'r>(
        &'r self,
        device: &'d Device,
        others: impl IntoIterator<Item = &'r Resident>,
        more: u64,
        wants_gpu: bool,
    ) -> Result<Option<&'d Arc<Gpu>>> {
        let own = self.parts.iter().filter_map(AnyTable::resident);
        let required = device.gpu_for(own.chain(others), false)?;
        let working = self.working_bytes(true);
        if let Some(gpu) = required {
            device.spare_memory(working)?;
            // Before a long upload, and so that the refusal has the whole size.
            if self.copied_bytes(true) > 0 {
                gpu.allocate::<u8>(working)?;
            }
            return Ok(required);
        }
        let most = working.saturating_add(more);
        let repays = self.rows >= ROWS_THAT_REPAY_A_GPU && self.order != Order::Consecutive;
        let gpu = device.gpu_for(None, (wants_gpu || repays) && most <= device.memory_limit)?;
        Ok(gpu.filter(|gpu| gpu.allocate::<u8>(most).is_ok()))
    }

    /// The most memory that finding the groups and their inverse takes at once.
    pub fn working_bytes(&self, on_gpu: bool) -> u64 {
        /// The digit counts of one tile of a sort, and the rounding of short lists.
        const FIXED: usize = 2048;
        let width = self.columns.as_ref().map_or(self.width(), Vec::len);
        let (for_a_row, for_columns) = match self.order {
            Order::Consecutive => (10, 0),
            Order::First => (27, 0),
            Order::Sorted => (39, Digits::bytes(self.rows, width)),
        };
        let for_parts =
            size_of::<KeyColumns>() * self.columns.as_ref().map_or(self.parts.len(), Vec::len);
        let lists = for_a_row * u64::from(self.rows) + (FIXED + for_columns + for_parts) as u64;
        lists.saturating_add(self.copied_bytes(on_gpu))
    }

    /// The size of a whole row.
    pub fn row_bytes(&self) -> u64 {
        let bytes = |part: &AnyTable| part.shape().1 as u64 * u64::from(part.element.bytes());
        self.parts.iter().map(bytes).sum()
    }

    /// Copies to the GPU whatever is not there; or for the CPU, any part that has a slice for each row.
    pub fn place(mut self, gpu: Option<&Arc<Gpu>>) -> Result<Placed<'a>> {
        for part in self
            .parts
            .iter_mut()
            .filter(|part| needs_copy(part, gpu.is_some()))
        {
            part.bits = with_bits!(&part.bits, |table| BitsTable::new(match gpu {
                Some(gpu) => gpu.resident(table)?.into_table(),
                None => table.on_host().to_owned()?.into_table(),
            }));
        }
        Ok(Placed(self))
    }

    fn width(&self) -> usize {
        self.parts
            .iter()
            .map(|part| part.shape().1)
            .fold(0, usize::saturating_add)
    }

    fn copied_bytes(&self, on_gpu: bool) -> u64 {
        let copied = self.parts.iter().filter(|part| needs_copy(part, on_gpu));
        copied
            .map(|part| with_bits!(&part.bits, |table| table.bytes()))
            .sum()
    }
}

impl<'a> Placed<'a> {
    pub fn into_parts(self) -> Vec<AnyTable<'a>> {
        self.0.parts
    }

    /// The columns that are compared, in order.
    pub fn cells(&self) -> Vec<KeyColumns> {
        let all: Vec<KeyColumns> = self.parts.iter().flat_map(cells_of).collect();
        let Some(columns) = self.columns.as_ref().filter(|_| self.rows > 0) else {
            return all;
        };
        let mut starts = vec![0];
        for cells in &all {
            starts.push(starts[starts.len() - 1] + cells.columns as usize);
        }
        let runs = columns
            .chunk_by(|&column, &next| next == column + 1 && starts.binary_search(&next).is_err());
        let cells = |run: &[usize]| {
            let number = starts.partition_point(|&start| start <= run[0]) - 1;
            all[number].part((run[0] - starts[number]) as u32, run.len() as u32)
        };
        runs.map(cells).collect()
    }

    /// [`Placed::cells`], in the form that is quickest to test for equality.
    pub fn compared(&self) -> Vec<KeyColumns> {
        let widened = |cells: KeyColumns| {
            if cells.element.is_float() {
                cells
            } else {
                cells.as_wide_integers()
            }
        };
        self.cells().into_iter().map(widened).collect()
    }

    /// Their code, if they have one. `spreads` gives that of each column over so many of the first rows. A glance at
    /// a few can rule a code out, which is worth trying on at least `least_to_glance` rows.
    pub fn code(
        &self,
        least_to_glance: u32,
        spreads: impl Fn(&[KeyColumns], u32) -> Result<Vec<Spread>>,
    ) -> Result<Option<Code>> {
        const ROWS_IN_A_GLANCE: u32 = 64;
        let key = self.cells();
        let columns = || key.iter().flat_map(|cells| cells.each_column());
        if self.rows == 0 || columns().nth(Code::MOST_COLUMNS).is_some() {
            return Ok(None);
        }
        let of_first =
            |rows: u32| spreads(&key, rows.min(self.rows)).map(|all| Code::new(&key, &all));
        if columns().map(|cells| cells.element.bytes()).sum::<u32>() > 8 {
            // Floats seldom leave room for more.
            if columns().any(|cells| cells.element.is_float())
                || (self.rows >= least_to_glance && of_first(ROWS_IN_A_GLANCE)?.is_none())
            {
                return Ok(None);
            }
        }
        of_first(self.rows)
    }

    /// The size of a table with a slot for each code, if that is quicker than a hash table. A sparser one repays its
    /// misses in the cache if it also spares a sort.
    pub fn slots_for(&self, code: &Code) -> Option<u32> {
        let rows = u64::from(self.rows);
        let most = match self.order {
            Order::Sorted => 4 * rows,
            _ => rows + rows / 2,
        };
        (code.greatest < most.min(MOST_ROWS.into())).then(|| code.greatest as u32 + 1)
    }

    pub fn new_seed(&self) -> Seed {
        let random = RandomState::new();
        Seed {
            keys: [0, 1, 2].map(|number| random.hash_one(number) | 1),
            mask: self.fingerprint_mask,
        }
    }
}

fn needs_copy(part: &AnyTable, on_gpu: bool) -> bool {
    with_bits!(&part.bits, |table| match &table.storage {
        Storage::Gpu(_) => false,
        Storage::Host(view) => on_gpu || (table.bytes() > 0 && view.column(0).is_none()),
    })
}

/// The columns of a part of [`Placed`] keys, if it has any cells: all at once, or one at a time if each
/// is a slice.
pub(crate) fn cells_of(part: &AnyTable) -> Vec<KeyColumns> {
    fn addresses<B: Bits>(table: &Table<B>) -> Vec<u64> {
        let view = match &table.storage {
            _ if table.bytes() == 0 => return Vec::new(),
            Storage::Gpu(resident) => return vec![resident.buffer().address()],
            Storage::Host(view) => view,
        };
        let columns = if view.strides().is_some() {
            1
        } else {
            table.width()
        };
        let firsts = (0..columns).filter_map(|column| view.column(column));
        firsts
            .map(|(first, _)| first.expose_provenance() as u64)
            .collect()
    }

    let (addresses, strides) = with_bits!(&part.bits, |table| (addresses(table), table.strides()));
    let ((rows, width), size) = (part.shape(), u64::from(part.element.bytes()));
    let (row, column) = strides.unwrap_or((1, 0));
    // A stride that is never taken can be anything, so it is made that of a dense table.
    let (row, column) = (
        if rows > 1 { row } else { width },
        if width > 1 { column } else { 1 },
    );
    let cells = |address| KeyColumns {
        address,
        row_stride: row as u64 * size,
        column_stride: column as u64 * size,
        columns: if strides.is_some() { width as u32 } else { 1 },
        element: part.element,
    };
    addresses.into_iter().map(cells).collect()
}
