//! A job's points, arranged for the traversal.

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::strided::Strided;
use tuplewise_gpu::math::curve::ANY_AXES;
use tuplewise_gpu::schedule::pairs;
use tuplewise_gpu::schedule::traversal::{
    Arrange, Flags, MOST_POINTS, POINTS_IN_A_LEAF, Points, Reach, Space, Tree, Variant,
    WIDEST_PRUNED,
};

use super::{cpu, gpu};
use crate::base::error::require;
use crate::base::ranks::Team;
use crate::data::place::{Array, Place, strided};
use crate::primitives::curve;
use crate::primitives::periodic::Sides;
use crate::primitives::points::Set;
use crate::runtime::simd::Simd;
use crate::{Device, Result, Table};

/// With fewer rows, or columns, sorting the columns takes longer than it saves.
const FEWEST_PRUNED: (usize, usize) = (64, 512);
/// What a row is taken to meet in a pruned job, for the choice of a back end.
const COLUMNS_NEAR_A_ROW: f64 = 2000.0;

/// A job's sets of points, and which of their pairs count.
pub(crate) struct Sets<'a, T> {
    pub rows: Set<'a, T>,
    /// `None` within one set.
    pub others: Option<Set<'a, T>>,
    pub sides: Option<Sides<T>>,
    /// Of a job that is [limited](Flags::LIMITED).
    pub radius: Option<T>,
    pub variant: Variant,
    /// Those that a curve through wide points may start with.
    pub first_axes: u32,
}

impl<'a, T: Simd> Sets<'a, T> {
    /// It is not yet limited, or pruned.
    pub fn new(
        (rows, others): (Set<'a, T>, Option<Set<'a, T>>),
        sides: Option<Sides<T>>,
        pairs: pairs::Variant,
        is_total: bool,
    ) -> Result<Self> {
        for count in std::iter::once(&rows)
            .chain(&others)
            .map(|set| set.points.rows())
        {
            require!(
                count <= MOST_POINTS as usize,
                "this job takes up to {MOST_POINTS} points in a set, and there are {count}"
            );
        }
        let flags = Flags::NONE
            .and_if(others.is_none(), Flags::ONE_SET)
            .and_if(is_total, Flags::TOTAL)
            .and_if(sides.is_some(), Flags::PERIODIC);
        Ok(Self {
            rows,
            others,
            sides,
            radius: None,
            first_axes: ANY_AXES,
            variant: Variant { pairs, flags },
        })
    }

    /// Refuses coordinates that are not finite, as no distance within a limit would show them.
    pub fn check_finite(&self, device: &Device) -> Result<()> {
        let Some(others) = &self.others else {
            return device.check_finite(&self.rows.points, "points");
        };
        device.check_finite(&self.rows.points, "points of the first set")?;
        device.check_finite(&others.points, "points of the second set")
    }

    /// See [`Sides::open_uncrossed`].
    pub fn open_uncrossed(&mut self, device: &Device, reads_coordinates: bool) -> Result<()> {
        let Some(sides) = &mut self.sides else {
            return Ok(());
        };
        let sets = std::iter::once(&self.rows).chain(&self.others);
        sides.open_uncrossed(device, sets.map(|set| &set.points), reads_coordinates)
    }

    /// Leaves out the pairs from this distance up. The coordinates are finite.
    pub fn limit(&mut self, device: &Device, radius: T) {
        self.radius = Some(radius);
        self.variant.flags = self.variant.flags.and_if(true, Flags::LIMITED);
        self.prune_if_worth_it(device, WIDEST_PRUNED);
    }

    /// Up to the `widest` points, which the curve can order. Its coordinates are finite.
    pub fn prune_if_worth_it(&mut self, device: &Device, widest: u32) {
        let (rows, columns) = (self.row_count() as usize, self.column_count() as usize);
        let is_worth_it = rows >= FEWEST_PRUNED.0 && columns >= FEWEST_PRUNED.1;
        let can = columns > 0 && (1..=widest).contains(&self.variant.pairs.width);
        let prunes = can && device.always_saves_pairs.unwrap_or(is_worth_it);
        self.variant.flags = self.variant.flags.and_if(prunes, Flags::PRUNED);
    }

    pub fn row_count(&self) -> u32 {
        self.rows.points.rows() as u32
    }

    /// Without rows no column is needed, and their width may be unknown.
    pub fn column_count(&self) -> u32 {
        match &self.others {
            Some(others) if self.row_count() > 0 => others.points.rows() as u32,
            _ => self.row_count(),
        }
    }

    /// Roughly the instructions in a pair, given its function's own.
    pub fn cost_of_a_pair(&self, instructions: u32) -> f64 {
        let in_an_axis = if self.sides.is_some() { 4.0 } else { 2.0 };
        in_an_axis * f64::from(self.variant.pairs.width) + 4.0 + f64::from(instructions)
    }

    /// Where the job runs. An automatic device takes a GPU only if it `may`, and then always if the result
    /// is to stay `resident`.
    pub fn place<'d>(
        &self,
        (device, team): (&'d Device, &Team),
        instructions: u32,
        may: bool,
        resident: bool,
    ) -> Result<Place<'d>> {
        let mut columns = f64::from(self.column_count());
        if self.variant.is(Flags::PRUNED) && self.variant.pairs.width <= WIDEST_PRUNED {
            // A large radius makes it far more. The geometric mean is not far wrong either way.
            columns = columns.min((COLUMNS_NEAR_A_ROW * columns).sqrt());
        }
        let cost = f64::from(self.row_count()) * columns * self.cost_of_a_pair(instructions);
        let residents = self.all().flat_map(Set::tables).filter_map(Table::resident);
        let gpu = device.gpu_for(
            residents,
            (device.repays_a_gpu::<T>(cost, team)? || resident) && may,
        )?;
        Ok(gpu.map_or(Place::Cpu(&device.cpu), Place::Gpu))
    }

    fn all(&self) -> impl Iterator<Item = &Set<'a, T>> {
        std::iter::once(&self.rows).chain(&self.others)
    }

    fn tree(&self) -> Tree<T> {
        Tree {
            nodes: Global::NONE,
            leaves: self.column_count().div_ceil(POINTS_IN_A_LEAF),
        }
    }

    /// The numbers of values, and of leaves, that so many points take.
    fn sizes(&self, count: u32) -> (u64, u64) {
        let padded = u64::from(count.next_multiple_of(Points::<T>::PADDING));
        (
            padded * u64::from(Points::<T>::axes(self.variant)),
            padded / u64::from(POINTS_IN_A_LEAF),
        )
    }
}

/// A [`Space`], and the memory behind it.
pub(crate) struct Layout<T> {
    pub space: Space<T>,
    _values: Vec<Array<T>>,
    _flags: Vec<Array<u32>>,
}

impl<T: Simd> Layout<T> {
    /// Its own memory, and that which making it takes.
    #[inline(never)]
    pub fn bytes(place: Place, sets: &Sets<T>) -> u64 {
        let (width, is_pruned) = (sets.variant.pairs.width, sets.variant.is(Flags::PRUNED));
        let of_set = |set: &Set<T>| {
            let (values, leaves) = sets.sizes(set.points.rows() as u32);
            let to_order = match place {
                _ if !is_pruned => 0,
                Place::Cpu(_) => curve::cpu::bytes(set.points.rows(), width as usize),
                Place::Gpu(_) => curve::gpu::bytes(set.points.rows(), width as usize),
            };
            let own = values
                .saturating_mul(size_of::<T>() as u64)
                .saturating_add(4 * leaves + to_order);
            set.tables()
                .map(|table| place.bytes_to_fetch(table))
                .fold(own, u64::saturating_add)
        };
        let tree = if is_pruned {
            sets.tree().size(width) * size_of::<T>() as u64
        } else {
            0
        };
        sets.all().map(of_set).fold(tree, u64::saturating_add)
    }

    #[inline(never)]
    pub fn new(place: Place, sets: &Sets<T>) -> Result<Self> {
        let (variant, mut tree) = (sets.variant, sets.tree());
        let (mut values, mut flags, mut sides) = (Vec::new(), Vec::new(), Global::NONE);
        let mut keep = |array: Array<T>| {
            let global = array.global();
            values.push(array);
            global
        };
        if let Some(Sides(given)) = &sets.sides {
            sides = keep(place.holding(given.clone())?);
        }
        let no_tree = tree;
        if variant.is(Flags::PRUNED) {
            tree.nodes = keep(place.allocate(tree.size(variant.pairs.width))?);
        }
        let mut arranged = |set: &Set<T>, count: u32, tree| -> Result<Points<T>> {
            let (length, leaves) = sets.sizes(count);
            let needs_rescaling = place.allocate(leaves)?;
            let points = Points {
                values: keep(place.allocate(length)?),
                needs_rescaling: needs_rescaling.global(),
                count,
            };
            flags.push(needs_rescaling);
            if count > 0 {
                // SAFETY: the set is the job's, and the arrays were just allocated with its sizes.
                unsafe { arrange(place, sets, set, (points, tree, sides)) }?;
            }
            Ok(points)
        };
        let columns = arranged(
            sets.others.as_ref().unwrap_or(&sets.rows),
            sets.column_count(),
            tree,
        )?;
        let rows = match sets.others {
            Some(_) => arranged(&sets.rows, sets.row_count(), no_tree)?,
            None => columns,
        };
        let reach = Reach::new(sets.radius.unwrap_or(T::constant(f64::INFINITY)));
        Ok(Self {
            space: Space {
                rows,
                columns,
                tree,
                sides,
                reach,
                width: variant.pairs.width,
            },
            _values: values,
            _flags: flags,
        })
    }
}

/// # Safety
/// `set` is one of `sets`. `points`, and any tree and sides, are at `place` with the sizes that `sets` calls for.
unsafe fn arrange<'a, T: Simd>(
    place: Place,
    sets: &Sets<T>,
    set: &Set<'a, T>,
    (points, tree, sides): (Points<T>, Tree<T>, Global<T>),
) -> Result<()> {
    let fetch =
        |table: &Option<Table<'a, T>>| table.as_ref().map(|table| place.fetch(table)).transpose();
    let (coordinates, attributes, weights) = (
        place.fetch(&set.points)?,
        fetch(&set.attributes)?,
        fetch(&set.weights)?,
    );
    let order = match (place, coordinates.resident()) {
        _ if !sets.variant.is(Flags::PRUNED) => None,
        (Place::Gpu(gpu), Some(resident)) => Some(Array::Gpu(
            curve::gpu::order(gpu, resident, sets.sides.as_ref(), sets.first_axes)?.buffer,
        )),
        (Place::Cpu(cpu), _) => Some(Array::on_host(curve::cpu::order(
            cpu,
            coordinates.on_host(),
            sets.sides.as_ref(),
            sets.first_axes,
        )?)),
        (Place::Gpu(_), None) => unreachable!("it was fetched"),
    };
    let arrange = Arrange {
        points,
        tree,
        coordinates: strided(&coordinates),
        attributes: attributes.as_ref().map_or(Strided::NONE, strided),
        weights: weights.as_ref().map_or(Strided::NONE, strided),
        order: Array::global_or_none(order.as_ref()),
        sides,
    };
    // SAFETY: the arrays have the sizes that the variant and the set call for.
    unsafe {
        match place {
            Place::Cpu(cpu) => cpu::arrange(cpu, sets.variant, &arrange),
            Place::Gpu(gpu) => gpu::arrange(gpu, sets.variant, arrange)?,
        }
    }
    Ok(())
}
