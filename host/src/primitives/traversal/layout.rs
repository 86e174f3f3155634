//! A job's points, arranged for the traversal.

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::strided::Strided;
use tuplewise_gpu::schedule::traversal::{
    Arrange, Flags, Members, POINTS_IN_A_LEAF, Points, Reach, Space, Tree,
};

use super::{Sets, cpu, gpu};
use crate::data::place::{Array, Place, strided};
use crate::primitives::curve;
use crate::primitives::periodic::Sides;
use crate::primitives::points::Set;
use crate::runtime::simd::Simd;
use crate::{Batch, Result, Table};

impl<T: Simd> Sets<'_, T> {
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
        // The curve takes the bounds of each system.
        let systems = sets
            .geometry
            .batches
            .as_ref()
            .map_or(0, |it| it.systems as u64);
        let besides =
            tree + sets.settled_bytes + u64::from(is_pruned) * 16 * u64::from(width) * systems;
        sets.all().map(of_set).fold(besides, u64::saturating_add)
    }

    /// The sets have [settled](Sets::settle) at this place, and outlive it.
    #[inline(never)]
    pub fn new(place: Place, sets: &Sets<T>) -> Result<Self> {
        let (variant, mut tree) = (sets.variant, sets.tree());
        let (mut values, mut flags, mut sides) = (Vec::new(), Vec::new(), Global::NONE);
        let mut keep = |array: Array<T>| {
            let global = array.global();
            values.push(array);
            global
        };
        if let Some(Sides(given)) = &sets.geometry.sides {
            sides = keep(place.holding(given.clone())?);
        }
        let (no_tree, systems, batches) = (tree, sets.systems(), sets.geometry.batches.as_ref());
        if variant.is(Flags::PRUNED) {
            tree.nodes = keep(place.allocate(tree.size(variant.pairs.width))?);
        }
        let mut arranged = |set: &Set<T>, batch, count: u32, tree| -> Result<Points<T>> {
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
                unsafe { arrange(place, sets, (set, batch), (points, tree, sides)) }?;
            }
            Ok(points)
        };
        let columns = arranged(
            sets.others.as_ref().unwrap_or(&sets.rows),
            batches.map(|it| (it.columns(), systems.columns)),
            sets.column_count(),
            tree,
        )?;
        let rows = match sets.others {
            Some(_) => arranged(
                &sets.rows,
                batches.map(|it| (&it.rows, systems.rows)),
                sets.row_count(),
                no_tree,
            )?,
            None => columns,
        };
        let reach = Reach::new(sets.radius.unwrap_or(T::constant(f64::INFINITY)));
        Ok(Self {
            space: Space {
                rows,
                columns,
                tree,
                sides,
                systems,
                reach,
                width: variant.pairs.width,
            },
            _values: values,
            _flags: flags,
        })
    }
}

/// # Safety
/// `set` is one of `sets`, with its own batch. `points`, and any tree and sides, are at `place` with the sizes that `sets` calls for.
unsafe fn arrange<'a, T: Simd>(
    place: Place,
    sets: &Sets<T>,
    (set, batch): (&Set<'a, T>, Option<(&Batch, Members)>),
    (points, tree, sides): (Points<T>, Tree<T>, Global<T>),
) -> Result<()> {
    let fetch =
        |table: &Option<Table<'a, T>>| table.as_ref().map(|table| place.fetch(table)).transpose();
    let (coordinates, attributes, weights) = (
        place.fetch(&set.points)?,
        fetch(&set.attributes)?,
        fetch(&set.weights)?,
    );
    let box_sides = sets.geometry.sides.as_ref();
    let order = match (place, coordinates.resident()) {
        _ if !sets.variant.is(Flags::PRUNED) => None,
        (Place::Gpu(gpu), Some(resident)) => Some(Array::Gpu(
            // SAFETY: the members are those of the set, on this GPU, which the caller guarantees.
            unsafe { curve::gpu::order(gpu, resident, (box_sides, batch), sets.first_axes) }?
                .buffer,
        )),
        (Place::Cpu(cpu), _) => Some(Array::on_host(curve::cpu::order(
            cpu,
            coordinates.on_host(),
            (box_sides, batch.map(|(batch, _)| batch)),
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
