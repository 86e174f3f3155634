//! The GPU schedule of `product`: upload the lists once; then, for any rows, describe their sheets and
//! fill them all in one launch. [`sweep`] runs a function of the rows, and [`kept`] finishes those that it keeps.

mod chosen;
pub(crate) mod kept;
mod layout;
pub(crate) mod space;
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
use chosen::{Chooser, Numbers};
use layout::Request;

/// Lists up to this size share an upload, as each upload waits for the GPU.
const MOST_BYTES_IN_A_SHORT_LIST: u64 = 64 << 10;

/// A job whose lists are on the GPU.
pub(crate) struct Plan<'a, B> {
    gpu: &'a Arc<Gpu>,
    problem: &'a Problem<'a, B>,
    rows: Rows,
    _lists: (Buffer, Vec<Resident>),
}

enum Rows {
    /// A [`Column`] for each column, and then again for those that vary.
    Grid(Buffer),
    /// With their list.
    Chosen(Chooser, Global<u8>),
}

/// Calls a method whose last parameter is the size of a cell.
macro_rules! of_size {
    ($bits:ty, $receiver:ident.$method:ident $arguments:tt) => {
        match size_of::<$bits>() {
            1 => $receiver.$method::<1> $arguments,
            2 => $receiver.$method::<2> $arguments,
            4 => $receiver.$method::<4> $arguments,
            _ => $receiver.$method::<8> $arguments,
        }
    };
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
        let own = match problem.choices {
            Some(choices) => Chooser::bytes(problem, choices),
            None => (columns + sheets) as u64,
        };
        lists.fold(own, u64::saturating_add)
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
        let rows = if let Some(choices) = problem.choices {
            let list = addresses.pop().unwrap_or(Global::NONE);
            Rows::Chosen(Chooser::new(gpu, choices)?, list)
        } else {
            let described = describe_columns(problem, &addresses);
            let columns = gpu.allocate::<Column>(described.len() as u64)?;
            columns.write(0, &described)?;
            Rows::Grid(columns)
        };
        Ok(Self {
            gpu,
            problem,
            rows,
            _lists: (short, long),
        })
    }

    /// Stores some of the job's rows at the start of `output`, and waits.
    pub fn fill(&self, rows: &Range<u64>, output: &Buffer) -> Result<()> {
        of_size!(B, self.queue_fill(rows, output))?;
        self.gpu.driver.wait()
    }

    fn queue_fill<const BYTES: u32>(&self, rows: &Range<u64>, output: &Buffer) -> Result<()> {
        let (problem, width) = (self.problem, self.problem.columns_in_a_sheet());
        let column_bytes = (rows.end - rows.start) * size_of::<B>() as u64;
        let bytes = column_bytes * problem.width as u64;
        assert!(rows.end <= problem.rows.end && bytes <= output.bytes);
        if bytes == 0 {
            return Ok(());
        }
        let columns = match &self.rows {
            Rows::Grid(columns) => columns,
            Rows::Chosen(chooser, list) => {
                // SAFETY: the choices and the list are the job's, and the output has room, as asserted.
                return unsafe { chooser.fill::<B, BYTES>((problem, *list), rows, output) };
            }
        };
        let (mut sheets, mut blocks, mut shared_bytes) = (Vec::new(), 0, 0);
        for (number, places) in (0..).zip(problem.places.chunks(width)) {
            let columns = columns.global().skip(number);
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
        let arguments = Fill::<BYTES> {
            sheets: uploaded.global(),
            sheet_count: sheets.len() as u32,
            shared_bytes,
        };
        // SAFETY: the sheets are for this size of cell, and lie in the output, as asserted. As that was
        // allocated, there are far fewer than 2^31 blocks.
        unsafe { self.gpu.cover(blocks, 1, arguments) }
    }

    /// Queues the cells, row by row, of the rows with the first `count` of these numbers. The product has cells.
    pub fn rows_at(&self, numbers: &Buffer, count: usize) -> Result<Buffer> {
        of_size!(B, self.spell(numbers, count as u64))
    }

    fn spell<const BYTES: u32>(&self, numbers: &Buffer, count: u64) -> Result<Buffer> {
        assert!(BYTES as usize == size_of::<B>() && count <= numbers.bytes / 8);
        let width = Divisor::new(self.problem.places.len() as u64).expect("the product has cells");
        let cells = count.saturating_mul(width.get());
        let output = self.gpu.allocate::<B>(cells)?;
        let columns = match &self.rows {
            Rows::Grid(columns) => columns.global(),
            Rows::Chosen(chooser, list) => {
                let (rows, cells) = (
                    Numbers::Listed(numbers.global(), count),
                    (output.global(), [width.get(), 1]),
                );
                // SAFETY: a sweep of these choices gave the numbers, and there is room for their cells.
                unsafe { chooser.spell::<BYTES>((chooser.choices, *list), rows, cells)? };
                return Ok(output);
            }
        };
        let spell = Spell::<BYTES> {
            numbers: numbers.global(),
            columns,
            width,
            output: output.global(),
            cells,
        };
        // SAFETY: there is a column for each place, a number for each row as asserted, and room for the cells.
        unsafe { self.gpu.cover(cells, THREADS_IN_A_BLOCK, spell) }.map(|()| output)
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
