//! The GPU schedule of `product`: upload the lists once; then, for any rows, describe their sheets and
//! fill them all in one launch. [`sweep`] runs a function of the rows, and [`kept`] finishes those that it keeps.

pub(crate) mod kept;
mod layout;
pub(crate) mod sweep;

use std::ops::Range;
use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::index::Divisor;
use tuplewise_gpu::jobs::product::kernels::kept::Spell;
use tuplewise_gpu::jobs::product::kernels::{Column, Fill, Sheet};

use super::problem::{Problem, readable};
use crate::base::element::Bits;
use crate::data::resident::Resident;
use crate::runtime::gpu::{Buffer, Gpu};
use crate::{Result, Table};
use layout::Request;

/// Lists up to this size share an upload, as each upload waits for the GPU.
const MOST_BYTES_IN_A_SHORT_LIST: u64 = 64 << 10;

/// A job whose lists are on the GPU.
pub(crate) struct Plan<'a, B> {
    gpu: &'a Arc<Gpu>,
    problem: &'a Problem<'a, B>,
    /// A [`Column`] for each column, and then again for those that vary.
    columns: Buffer,
    _lists: (Buffer, Vec<Resident>),
}

impl<'a, B: Bits> Plan<'a, B> {
    /// The memory for the lists that are uploaded, and for the columns and sheets.
    pub fn bytes(problem: &Problem<B>) -> u64 {
        let columns = (problem.places.len() + problem.varying.len()) * size_of::<Column>();
        let sheets = problem.width / problem.columns_in_a_sheet() * size_of::<Sheet>();
        let uploaded = problem
            .lists
            .iter()
            .filter(|list| list.resident().is_none());
        let lists = uploaded.map(Table::bytes);
        lists.fold((columns + sheets) as u64, u64::saturating_add)
    }

    pub fn new(gpu: &'a Arc<Gpu>, problem: &'a Problem<'a, B>) -> Result<Self> {
        let is_short = |list: &Table<B>| {
            list.resident().is_none() && list.bytes() <= MOST_BYTES_IN_A_SHORT_LIST
        };
        let mut packed = Vec::new();
        for list in problem.lists.iter().filter(|list| is_short(list)) {
            packed.extend_from_slice(readable(list)?.as_slice().unwrap_or_default());
        }
        let (short, mut long) = (gpu.allocate::<B>(packed.len() as u64)?, Vec::new());
        short.write(0, &packed)?;

        let (mut addresses, mut next_short) = (Vec::new(), short.global::<u8>());
        for list in &problem.lists {
            if is_short(list) {
                addresses.push(next_short);
                next_short = next_short.skip(list.bytes());
            } else {
                addresses.push(long.push_mut(gpu.resident(list)?).global());
            }
        }
        let described = describe_columns(problem, &addresses);
        let columns = gpu.allocate::<Column>(described.len() as u64)?;
        columns.write(0, &described)?;
        Ok(Self {
            gpu,
            problem,
            columns,
            _lists: (short, long),
        })
    }

    /// Stores some of the job's rows at the start of `output`, and waits.
    pub fn fill(&self, rows: &Range<u64>, output: &Buffer) -> Result<()> {
        let (problem, width) = (self.problem, self.problem.columns_in_a_sheet());
        let column_bytes = (rows.end - rows.start) * size_of::<B>() as u64;
        let bytes = column_bytes * problem.width as u64;
        assert!(rows.end <= problem.rows.end && bytes <= output.bytes);
        if bytes == 0 {
            return Ok(());
        }
        let (mut sheets, mut blocks, mut shared_bytes) = (Vec::new(), 0, 0);
        for (number, places) in (0..).zip(problem.places.chunks(width)) {
            let columns = self.columns.global().skip(number);
            let request = Request {
                places,
                varying: &problem.varying,
                rows: rows.clone(),
                cell_bytes: size_of::<B>() as u64,
                bytes_in_launch: bytes,
            };
            let layout = request.best_layout();
            sheets.push(Sheet {
                columns,
                varying: columns.skip(if width == 1 { 0 } else { width as u64 }),
                first_block: blocks,
                ..layout.sheet(output.global().skip(number * column_bytes))
            });
            blocks += layout.blocks();
            shared_bytes = shared_bytes.max(layout.shared_bytes());
        }
        let uploaded = self.gpu.allocate::<Sheet>(sheets.len() as u64)?;
        uploaded.write(0, &sheets)?;
        let launch = match size_of::<B>() {
            1 => Self::launch::<1>,
            2 => Self::launch::<2>,
            4 => Self::launch::<4>,
            _ => Self::launch::<8>,
        };
        // SAFETY: the sheets are for this size of cell, and lie in the output, as asserted. As that was
        // allocated, there are far fewer than 2^31 blocks.
        unsafe { launch(self, &uploaded, blocks as u32, shared_bytes)? };
        self.gpu.driver.wait()
    }

    /// Queues the cells, row by row, of the rows with the first `count` of these numbers. The product has cells.
    pub fn rows_at(&self, numbers: &Buffer, count: usize) -> Result<Buffer> {
        match size_of::<B>() {
            1 => self.spell::<1>(numbers, count as u64),
            2 => self.spell::<2>(numbers, count as u64),
            4 => self.spell::<4>(numbers, count as u64),
            _ => self.spell::<8>(numbers, count as u64),
        }
    }

    fn spell<const BYTES: u32>(&self, numbers: &Buffer, count: u64) -> Result<Buffer> {
        assert!(BYTES as usize == size_of::<B>() && count <= numbers.bytes / 8);
        let width = Divisor::new(self.problem.places.len() as u64).expect("the product has cells");
        let cells = count.saturating_mul(width.get());
        let output = self.gpu.allocate::<B>(cells)?;
        let spell = Spell::<BYTES> {
            numbers: numbers.global(),
            columns: self.columns.global(),
            width,
            output: output.global(),
            cells,
        };
        // SAFETY: there is a column for each place, a number for each row as asserted, and room for the cells.
        unsafe { self.gpu.cover(cells, THREADS_IN_A_BLOCK, spell) }.map(|()| output)
    }

    /// # Safety
    /// As [`Fill`] says.
    unsafe fn launch<const BYTES: u32>(
        &self,
        sheets: &Buffer,
        blocks: u32,
        shared_bytes: u32,
    ) -> Result<()> {
        let arguments = Fill::<BYTES> {
            sheets: sheets.global(),
            sheet_count: (sheets.bytes / size_of::<Sheet>() as u64) as u32,
            shared_bytes,
        };
        let kernel = self.gpu.load_built_in([])?;
        // SAFETY: the sheets have these blocks and lie in the output, which the caller guarantees.
        unsafe { kernel.launch(blocks, arguments) }
    }
}

fn describe_columns<B: Bits>(problem: &Problem<B>, lists: &[Global<u8>]) -> Vec<Column> {
    let mut lists = lists.iter().copied().cycle();
    let mut columns = Vec::new();
    for sheet in problem.places.chunks(problem.columns_in_a_sheet()) {
        let mut varying = 0;
        for &place in sheet {
            columns.push(Column {
                place,
                list: lists.next().unwrap_or(Global::NONE),
                rank: if place.radix() > 1 { varying } else { u64::MAX },
            });
            varying += u64::from(place.radix() > 1);
        }
    }
    let varying = columns.iter().filter(|column| column.place.radix() > 1);
    columns.extend(varying.copied().collect::<Vec<_>>());
    columns
}
