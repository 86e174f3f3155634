//! The GPU schedule of `columns` by key: sort the rows' numbers by group, reduce each run, and fold
//! each group's runs.

use std::borrow::Cow;
use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::columns::Variant;
use tuplewise_gpu::jobs::columns::groups::ROWS_IN_A_RUN;
use tuplewise_gpu::jobs::columns::kernels::{
    FindStarts, FoldGroups, GroupRuns, Listing, Partials, ReduceGroups,
};

use super::kernels::Kernels;
use crate::Result;
use crate::base::memory::allocate;
use crate::base::progress::PartWay;
use crate::data::mask::resident::ResidentMask;
use crate::data::place::Array;
use crate::data::table::with_bits;
use crate::jobs::columns::by_key::Listed;
use crate::jobs::columns::{Part, Sink};
use crate::primitives::sort::List;
use crate::runtime::cpu::Cpu;
use crate::runtime::gpu::Gpu;

/// The buffers behind a [`Listing`].
pub(in crate::jobs::columns) struct Lists<'a> {
    gpu: &'a Arc<Gpu>,
    kernels: Kernels,
    cpu: &'a Cpu,
    rows: Option<List<u32>>,
    groups: List<u32>,
    starts: List<u32>,
}

/// The memory on the GPU for a part: its cells and mask if they are not there, and its runs' partials.
pub(in crate::jobs::columns) fn working_bytes(part: &Part, groups: u64) -> u64 {
    if !part.has_work() {
        return 0;
    }
    let cells = part.table.resident().map_or(part.values(), |_| 0);
    let nodes = groups + (part.rows as u64).div_ceil(ROWS_IN_A_RUN.into());
    cells * u64::from(part.table.element.bytes())
        + ResidentMask::working_bytes(&part.table)
        + nodes * part.width as u64 * part.partial_bytes()
}

/// Lists the rows, given each row's group. The `variant` is any that will be loaded anyway.
///
/// # Safety
/// `inverse` holds every number below `count`, and no other. If `in_order`, it never descends.
pub(in crate::jobs::columns) unsafe fn list<'a>(
    (gpu, kernels): (&'a Arc<Gpu>, Kernels),
    cpu: &'a Cpu,
    inverse: List<u32>,
    count: u32,
    in_order: bool,
    variant: Variant,
) -> Result<Lists<'a>> {
    let (groups, rows) = if in_order || count <= 1 {
        (inverse, None)
    } else {
        let (groups, rows) = inverse.sorted(None, (count - 1).ilog2() + 1)?;
        (groups, Some(rows))
    };
    let starts = match count {
        0 => List::from_slice(gpu, &[0])?,
        _ => List::new(gpu, count + 1)?,
    };
    let lists = Lists {
        gpu,
        kernels,
        cpu,
        rows,
        groups,
        starts,
    };
    let find = gpu.load_built_in(variant.constants())?;
    let listing = lists.listing();
    // SAFETY: the groups are in order, and there is a start for each.
    unsafe {
        find.cover(
            listing.places,
            FindStarts::PLACES_IN_A_BLOCK,
            FindStarts(listing),
        )
    }
    .map(|()| lists)
}

impl Lists<'_> {
    fn listing(&self) -> Listing {
        Listing {
            rows: List::global_or_none(self.rows.as_ref()),
            groups: self.groups.global(),
            starts: self.starts.global(),
            places: self.groups.len.into(),
        }
    }
}

impl Listed for Lists<'_> {
    fn reduce(&self, part: &Part, _: Option<&Sink>, _: &mut PartWay) -> Result<Array<u8>> {
        let (gpu, kernels, listing, variant) =
            (self.gpu, &self.kernels, self.listing(), part.variant);
        assert_eq!(part.rows as u64, listing.places);
        let (groups, windows) = (u64::from(self.starts.len - 1), listing.windows(0));
        let (columns, bytes) = (part.width as u64, part.partial_bytes());
        let first = gpu.allocate::<u8>((groups * columns).saturating_mul(bytes))?;
        let later = gpu.allocate::<u8>((windows * columns).saturating_mul(bytes))?;
        // Dropping a clone of a borrowed table would wait for the kernels.
        let table = match part.table.resident() {
            Some(table) => Cow::Borrowed(table),
            None => Cow::Owned(with_bits!(&part.table.bits, |table| gpu.resident(table))?),
        };
        let mask = ResidentMask::of_table(self.cpu, &part.table, &table)?;
        let runs = GroupRuns {
            listing,
            first: Partials::new(
                first.global(),
                (groups, columns),
                part.is_resident,
                bytes / kernels.word_bytes,
            ),
            later: Partials::in_planes(later.global(), (windows, columns), false),
        };
        let arguments = ReduceGroups {
            runs,
            cells: table.global(),
            row_stride: table.strides.row as u64,
            column_stride: table.strides.column as u64,
            mask: ResidentMask::global(mask.as_deref()),
        };
        // SAFETY: the table has the listing's rows, and the buffers have the nodes that `runs` needs.
        unsafe {
            (kernels.reduce_groups).launch(gpu, variant, arguments.threads(), arguments)?;
            // A group has no more rows than the others leave it.
            let most_runs = (listing.places - groups + 1).div_ceil(ROWS_IN_A_RUN.into());
            let levels = (0..).step_by(FoldGroups::LEVELS);
            for level in levels.take_while(|&level| 1 << level < most_runs) {
                let arguments = FoldGroups { runs, level };
                (kernels.fold_groups).launch(gpu, variant, arguments.threads(), arguments)?;
            }
        }
        Ok(Array::Gpu(first))
    }

    fn starts(&self) -> Result<Cow<'_, [u32]>> {
        let mut starts = allocate(self.starts.len as usize)?;
        self.starts
            .buffer
            .download(&mut starts)
            .map(|()| starts.into())
    }

    fn starts_on_gpu(&self) -> Global<u32> {
        self.starts.global()
    }
}
