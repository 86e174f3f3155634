//! Stores combinations and permutations on a GPU.

use std::ops::Range;
use std::sync::Arc;
use std::sync::OnceLock;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::arch::warp::WARP_SIZE;
use tuplewise_gpu::block::WARPS_IN_A_BLOCK;
use tuplewise_gpu::index::Divisor;
use tuplewise_gpu::jobs::product::Choices;
use tuplewise_gpu::jobs::product::kernels::Heads;
use tuplewise_gpu::jobs::product::kernels::chosen::{
    ENTRIES_IN_A_PALETTE, FillChosen, SpellChosen, TEMPLATE_MARGIN,
};

use crate::Result;
use crate::base::element::Bits;
use crate::base::memory::allocate;
use crate::data::table::Strides;
use crate::jobs::product::chosen::{Split, Unranker};
use crate::jobs::product::problem::Problem;
use crate::runtime::gpu::{Buffer, Gpu};

/// A longer template would take the host too long.
const MOST_BYTES_IN_A_TEMPLATE: u64 = 1 << 20;
/// So much of one stays in the first-level cache.
const CACHED_BYTES: u64 = 96 << 10;
/// A warp's share of a large result repays its search for its first group, and a small one still fills a card.
const BYTES_IN_A_WARP: (u64, u64) = (2 << 10, 64 << 10);
const WARPS_WANTED: u64 = 1 << 14;

/// A thread's instructions for a cell: from a cached template, from one that is not, and without one.
const COSTS_OF_A_CELL: [f64; 3] = [5.0, 7.0, 25.0];
/// For a digit of a head.
pub(super) const COST_OF_A_HEAD_DIGIT: f64 = 100.0;
/// Each lane's for a group, and then for each sheet of it.
const COST_OF_A_GROUP: f64 = 60.0;
const COST_OF_A_SHEET: f64 = 80.0;
/// The instructions that a card could run while the host makes a byte of the template.
const COST_OF_A_TEMPLATE_BYTE: f64 = 60e3;

/// Choices whose binomials are on the GPU.
pub(super) struct Chooser {
    pub choices: Choices,
    binomials: Buffer,
    /// It is made for the first fill.
    template: OnceLock<Buffer>,
}

/// Which rows are wanted.
pub(super) enum Numbers {
    Consecutive(Range<u64>),
    /// With their count.
    Listed(Global<u64>, u64),
}

/// How a job's rows are filled, unless their heads are too long for a palette.
fn split<B: Bits>(problem: &Problem<B>, choices: Choices) -> Option<Split> {
    let (width, sheets) = (problem.width, problem.width / problem.columns_in_a_sheet());
    Split::cheapest(choices, |split| {
        let (groups, bytes) = (&split.groups, template_bytes(problem, split));
        let of_a_cell = COSTS_OF_A_CELL[match bytes {
            1..=CACHED_BYTES => 0,
            0 if groups.tail_width() > 1 => return None,
            0 => 2,
            _ => 1,
        }];
        let of_a_group = COST_OF_A_HEAD_DIGIT * groups.head_width() as f64
            + f64::from(WARP_SIZE) * (COST_OF_A_GROUP + COST_OF_A_SHEET * sheets as f64);
        let of_the_template = COST_OF_A_TEMPLATE_BYTE * bytes as f64 / problem.row_count() as f64;
        (groups.head_width() <= ENTRIES_IN_A_PALETTE.into())
            .then_some(of_a_cell * width as f64 + of_a_group / split.mean + of_the_template)
    })
}

/// Zero if the job can have none.
fn template_bytes<B>(problem: &Problem<B>, split: &Split) -> u64 {
    let groups = &split.groups;
    let entries = groups.head_width().saturating_add(groups.places());
    let cells = groups.longest().saturating_mul(problem.width as u64);
    let most = MOST_BYTES_IN_A_TEMPLATE.min(problem.most_bytes_in_a_table);
    match entries <= ENTRIES_IN_A_PALETTE.into() && cells < most {
        true => cells + 2 * u64::from(TEMPLATE_MARGIN),
        false => 0,
    }
}

impl Chooser {
    pub fn bytes<B: Bits>(problem: &Problem<B>, choices: Choices) -> u64 {
        let template = split(problem, choices).map(|split| template_bytes(problem, &split));
        Unranker::bytes(choices) + template.unwrap_or(0)
    }

    pub fn new(gpu: &Arc<Gpu>, choices: Choices) -> Result<Self> {
        let Unranker { binomials, .. } = Unranker::new(choices)?;
        let uploaded = gpu.allocate::<u64>(binomials.len() as u64)?;
        uploaded.write(0, &binomials)?;
        Ok(Self {
            choices,
            binomials: uploaded,
            template: OnceLock::new(),
        })
    }

    pub fn heads(&self, split: &Split) -> Heads {
        Heads {
            groups: split.groups,
            binomials: self.binomials.global(),
        }
    }

    /// Queues the cells of some rows of `choices`, a thread for each. The output has its strides, in cells.
    ///
    /// # Safety
    /// The choices are its own or their tails, and have those rows. The list is theirs, and the output has room.
    pub unsafe fn spell<const BYTES: u32>(
        &self,
        (choices, list): (Choices, Global<u8>),
        numbers: Numbers,
        (output, strides): (Global<u8>, [u64; 2]),
    ) -> Result<()> {
        let (numbers, rows) = match numbers {
            Numbers::Consecutive(rows) => (Global::NONE, rows),
            Numbers::Listed(numbers, count) => (numbers, 0..count),
        };
        let spell = SpellChosen::<BYTES> {
            choices,
            binomials: self.binomials.global(),
            list,
            numbers,
            first_row: rows.start,
            rows: rows.end - rows.start,
            output,
            strides,
        };
        // SAFETY: the caller guarantees the rows, the list and the room.
        unsafe { (self.binomials.gpu).cover(spell.rows, THREADS_IN_A_BLOCK, spell) }
    }

    /// Queues the storing of some of a job's rows.
    ///
    /// # Safety
    /// The choices and the list are the job's, whose cells have `BYTES`; and the output has room for the rows.
    pub unsafe fn fill<B: Bits, const BYTES: u32>(
        &self,
        (problem, list): (&Problem<B>, Global<u8>),
        rows: &Range<u64>,
        output: &Buffer,
    ) -> Result<()> {
        let (gpu, count, width) = (&output.gpu, rows.end - rows.start, problem.width as u64);
        let Some(split) = split(problem, self.choices) else {
            let strides = match problem.is_column_major {
                true => [1, count],
                false => [width, 1],
            };
            let (rows, output) = (
                Numbers::Consecutive(rows.clone()),
                (output.global(), strides),
            );
            // SAFETY: the caller guarantees the list and the room.
            return unsafe { self.spell::<BYTES>((self.choices, list), rows, output) };
        };
        if self.template.get().is_none() {
            _ = self.template.set(upload_template(gpu, problem, &split)?);
        }
        let in_a_sheet = problem.columns_in_a_sheet() as u64;
        let row_bytes = in_a_sheet * u64::from(BYTES);
        let bytes = (count * row_bytes / WARPS_WANTED).clamp(BYTES_IN_A_WARP.0, BYTES_IN_A_WARP.1);
        // Warps then meet between cache lines.
        let unit = 128 >> row_bytes.trailing_zeros().min(7);
        let rows_in_a_warp = bytes.div_ceil(row_bytes).next_multiple_of(unit) as u32;
        let fill = FillChosen::<BYTES> {
            heads: self.heads(&split),
            list,
            template: (self.template.get().filter(|it| it.bytes > 0))
                .map_or(Global::NONE, |it| it.global().skip(TEMPLATE_MARGIN.into())),
            output: output.global(),
            first_row: rows.start,
            rows: count,
            width: Divisor::new(in_a_sheet).expect("a sheet has a column"),
            sheets: (width / in_a_sheet) as u32,
            rows_in_a_warp,
        };
        // SAFETY: the template is that of the split, whose heads fit a palette, and the caller guarantees the rest.
        unsafe { gpu.cover(count, WARPS_IN_A_BLOCK * rows_in_a_warp, fill) }
    }
}

/// It is empty if the job has no template.
fn upload_template<B: Bits>(gpu: &Arc<Gpu>, problem: &Problem<B>, split: &Split) -> Result<Buffer> {
    let mut template = allocate::<u8>(template_bytes(problem, split) as usize)?;
    let (head_width, rows) = (
        split.groups.head_width() as usize,
        split.groups.longest() as usize,
    );
    if let Some(cells) = template.get_mut(TEMPLATE_MARGIN as usize..) {
        let Strides { row, column } = problem.strides(rows);
        for entry in 0..head_width {
            (0..rows).for_each(|number| cells[number * row + entry * column] = entry as u8);
        }
        split.each_tail(|number, tail| {
            for (later, &place) in (head_width..).zip(tail) {
                cells[number * row + later * column] = (head_width as u64 + place) as u8;
            }
        });
    }
    let uploaded = gpu.allocate::<u8>(template.len() as u64)?;
    uploaded.write(0, &template).map(|()| uploaded)
}
