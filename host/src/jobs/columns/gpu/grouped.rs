//! The GPU schedule of `columns` by key: sort the rows' numbers by group, reduce each run, and fold
//! each group's runs.

use std::sync::Arc;

use tuplewise_gpu::jobs::columns::Variant;
use tuplewise_gpu::jobs::columns::groups::ROWS_IN_A_RUN;
use tuplewise_gpu::jobs::columns::kernels::{
    FindStarts, FoldGroups, GroupRuns, Listing, ReduceGroups,
};

use super::own::{GroupKernels, fold_groups};
use super::{Level, launch};
use crate::Result;
use crate::base::memory::allocate;
use crate::base::progress::PartWay;
use crate::data::mask::resident::ResidentMask;
use crate::data::table::with_bits;
use crate::jobs::columns::Part;
use crate::jobs::columns::by_key::Listed;
use crate::jobs::columns::own::folding::Folding;
use crate::jobs::columns::planes::Planes;
use crate::primitives::sort::List;
use crate::runtime::cpu::Cpu;
use crate::runtime::gpu::Gpu;

/// The buffers behind a [`Listing`].
pub(crate) struct Lists<'a> {
    gpu: &'a Arc<Gpu>,
    cpu: &'a Cpu,
    rows: Option<List<u32>>,
    groups: List<u32>,
    starts: List<u32>,
}

/// The memory on the GPU for a part: its cells and mask if they are not there, and its partials.
pub(crate) fn working_bytes(part: &Part, groups: u64) -> u64 {
    if !part.has_work() {
        return 0;
    }
    let cells = part.table.resident().map_or(part.values(), |_| 0);
    let nodes = groups + (part.rows as u64).div_ceil(ROWS_IN_A_RUN.into());
    cells * u64::from(part.variant.element.bytes())
        + ResidentMask::working_bytes(&part.table)
        + nodes * part.width as u64 * part.partial_bytes()
}

/// Lists the rows, given each row's group. The `variant` is any that will be loaded anyway.
///
/// # Safety
/// `inverse` holds every number below `count`, and no other. If `in_order`, it never descends.
pub(crate) unsafe fn list<'a>(
    gpu: &'a Arc<Gpu>,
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
        cpu,
        rows,
        groups,
        starts,
    };
    let find = gpu.load_built_in(variant.constants())?;
    let listing = lists.listing();
    // SAFETY: the groups are in order, and there is a start for each.
    unsafe { launch(&find, listing.places, FindStarts(listing)) }.map(|()| lists)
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
    fn reduce(&self, part: &Part, _: &mut PartWay) -> Result<Planes> {
        let (gpu, listing, variant) = (self.gpu, self.listing(), part.variant);
        assert_eq!(part.rows as u64, listing.places);
        let reduce = gpu.load_built_in(variant.constants())?;
        let fold = gpu.load_built_in(variant.constants())?;
        let first = Level::new(gpu, variant, part.width, (self.starts.len - 1).into())?;
        let later = Level::new(gpu, variant, part.width, listing.windows(0))?;
        let table = with_bits!(&part.table.bits, |table| gpu.resident(table))?;
        let mask = ResidentMask::of_table(self.cpu, &part.table, &table)?;
        let runs = GroupRuns {
            listing,
            first: first.partials,
            later: later.partials,
        };
        let arguments = ReduceGroups {
            runs,
            cells: table.global(),
            row_stride: table.strides.row as u64,
            column_stride: table.strides.column as u64,
            mask: ResidentMask::global(mask.as_deref()),
        };
        // SAFETY: the table has the listing's rows, and the levels have the nodes that `runs` needs.
        unsafe {
            launch(&reduce, arguments.threads(), arguments)?;
            let levels = (0..).step_by(FoldGroups::LEVELS);
            for level in levels.take_while(|&level| listing.windows(level) > 1) {
                let arguments = FoldGroups { runs, level };
                launch(&fold, arguments.threads(), arguments)?;
            }
        }
        first.download(true)
    }

    fn fold(
        &self,
        part: &Part,
        _: &dyn Folding,
        kernels: Option<&GroupKernels>,
        _: &mut PartWay,
    ) -> Result<Vec<u8>> {
        let kernels = kernels.expect("a GPU is chosen only with them");
        let groups = (self.starts.len - 1).into();
        // SAFETY: the listing points into these lists, which have a start for each group and one more.
        unsafe { fold_groups(self.gpu, self.cpu, part, kernels, self.listing(), groups) }
    }

    fn into_starts(self: Box<Self>) -> Result<Vec<u32>> {
        let mut starts = allocate(self.starts.len as usize)?;
        self.starts.buffer.download(&mut starts).map(|()| starts)
    }
}
