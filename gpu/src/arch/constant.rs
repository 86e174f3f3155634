//! Marks in the PTX that the host reads or fills in before it loads a module.

use super::kernel::Kernel;
use super::on;

/// The comment that follows a load-time constant's `mov`, before the number of its slot.
pub const CONSTANT_MARK: &str = "// tuplewise constant ";
/// The comment in a kernel's body that precedes [`VERSION`], and its arguments' [`signature`] and sizes.
pub const SIGNATURE_MARK: &str = "// tuplewise signature ";

/// A number that the host chooses as it loads a module, or a row of them. Rust's compiler keeps every
/// branch on it, and the driver's compiler then removes those not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant {
    pub name: &'static str,
    /// The number that marks it in the PTX. Those of a row count on from here.
    pub slot: usize,
    pub length: usize,
}

/// A constant's slot, and the value to fill in.
pub type Setting = (usize, u32);

impl Constant {
    pub fn set(self, value: impl Into<u32>) -> Setting {
        (self.slot, value.into())
    }

    /// Sets a whole row. Past the last of the `values`, it has `u32::MAX`.
    pub fn set_row(self, values: impl Iterator<Item = u32>) -> impl Iterator<Item = Setting> {
        self.slots().zip(values.chain(core::iter::repeat(u32::MAX)))
    }

    pub fn slots(self) -> core::ops::Range<usize> {
        self.slot..self.slot + self.length
    }
}

/// Gives each constant the next free slots, so that no slot has two meanings.
macro_rules! constants {
    (@from $slot:expr;) => {};
    (@from $slot:expr; $(#[$doc:meta])* $name:ident $([$length:literal])?; $($rest:tt)*) => {
        $(#[$doc])*
        pub const $name: Constant = Constant { name: stringify!($name), slot: $slot, length: 1 $(* $length)? };
        constants!(@from $name.slot + $name.length; $($rest)*);
    };
    ($($all:tt)*) => { constants!(@from 0; $($all)*); };
}

constants! {
    /// The number of a built-in term.
    TERM;
    /// A point's coordinates, or 0 if the arguments give their number.
    WIDTH;
    IS_WEIGHTED;
    /// The bits of the statistics that are wanted.
    STATISTICS;
    ATTRIBUTES;
    /// The bits of the traversal's flags.
    TRAVERSAL_FLAGS;
    /// Which groups a histogram's block counts in shared memory first.
    COUNTS_IN_SHARED;

    METRIC_KIND;
    /// The axes that a metric folds over, or 0 if the arguments give their number.
    AXES;
    /// Whether the axes are added in several runs.
    HAS_LONG_ROWS;
    NEEDS_RESCALING;
    /// 1 in a box, and 2 in a skewed cell.
    IS_PERIODIC;

    /// The bits of the variables that a formula of a pair reads.
    FORMULA_VARIABLES;
    FORMULA_IS_LONG;
    /// The coordinates and attributes that a formula of a pair reads.
    FORMULA_COLUMNS[16];
    FORMULA_HAS_DIRECT_DERIVATIVES;
    FORMULA_IS_SYMMETRIC;

    /// Whether a sweep of a product stores the rows that it keeps.
    COLLECTS;
    RANKS;
    SLOW_CELLS;
    FAST_CELLS;
    /// The list of each cell that a function of a product's row is given.
    CELL_LISTS[64];

    /// The code of a column's type.
    ELEMENT;
    /// The bits of the words that a column's partial keeps.
    PARTIAL_WORDS;
    COLUMN_FLAGS;

    /// Whether a metric's rows are wide enough for a squared distance to come from their product.
    HAS_WIDE_ROWS;

    /// Whether the rows that are rounded are first scaled to length 1, and whether they can be loaded in groups.
    HAS_UNITS;
    IS_ALIGNED;
    /// The rows that the columns are skimmed for, in eights.
    SKIMMED_EIGHTS;
    /// The entries that a lane holds while its warp merges a row's queue of neighbours.
    QUEUE_SLOTS;
    /// What is done to rows that are read where they lie.
    PREPARATION;
    /// What a search by systems does with the pairs that it meets.
    SEARCH_GOAL;

    /// The fields of the shape of a product with vectors, or of its backward pass.
    OPERATOR[4];
    /// Those of the layout of a sweep on the tensor cores.
    STEPS_IN_A_SLAB;
    HAS_SLABS;
    LEAVES_AT_ONCE;
    GIVES_DOT;

    /// Whether a sweep is over permutations, and not combinations; and where their tails come from.
    PERMUTES;
    TAILS;

    /// A histogram's quantities, and how it counts them.
    HISTOGRAM_SHAPE;
}

/// The value of a [`Constant`] in the running kernel, or of one in its row.
macro_rules! loaded {
    ($name:ident $([$index:expr])?) => {{
        use $crate::arch::constant::{load_time_constant, $name};
        $(const { assert!($index < $name.length) };)?
        load_time_constant::<{ $name.slot $(+ $index)? }>()
    }};
}
pub(crate) use loaded;

#[inline(always)]
pub fn load_time_constant<const SLOT: usize>() -> u32 {
    on! {
        // SAFETY: only sets a register.
        gpu: unsafe {
            let value: u32;
            core::arch::asm!(
                "mov.u32 {}, 1; // tuplewise constant {}", out(reg32) value, const SLOT,
                options(pure, nomem, nostack)
            );
            value
        },
        host: super::emulated::thread().load_time_constant(SLOT),
    }
}

/// Leaves the [`signature`] of the arguments `A` in the kernel's PTX.
#[inline(always)]
pub fn sign<A: Kernel>() {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: only a comment.
    unsafe {
        core::arch::asm!(
            "// tuplewise signature {} {} {};",
            const VERSION, const signature(core::any::type_name::<A>()), const A::SIZES,
            options(nomem, nostack)
        );
    }
}

/// A hash of this crate's version.
pub const VERSION: u64 = add_to_hash(0xcbf2_9ce4_8422_2325, env!("CARGO_PKG_VERSION").as_bytes());

/// A hash of the name of a kernel's argument type.
pub const fn signature(type_name: &str) -> u64 {
    add_to_hash(VERSION, type_name.as_bytes())
}

/// FNV-1a.
const fn add_to_hash(mut hash: u64, mut bytes: &[u8]) -> u64 {
    while let [byte, rest @ ..] = bytes {
        hash = (hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
        bytes = rest;
    }
    hash
}
