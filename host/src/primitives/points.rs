//! The sets of points that a job on pairs is given, and what a term asks of them.

use tuplewise_gpu::schedule::pairs::Variant;

use crate::base::error::require;
use crate::formula::Compiled;
use crate::{Element, Result, Table, Term, Terms};

/// Points, and their attributes and weights if they have any.
pub(crate) struct Set<'a, T> {
    pub points: Table<'a, T>,
    pub attributes: Option<Table<'a, T>>,
    pub weights: Option<Table<'a, T>>,
}

impl<'a, T> Set<'a, T> {
    pub(crate) fn new(
        points: &Table<'a, T>,
        attributes: &Option<Table<'a, T>>,
        weights: &Option<Table<'a, T>>,
        name: &str,
    ) -> Result<Self>
    where
        T: Element,
    {
        if let Some(weights) = weights {
            let (count, width) = (weights.rows(), weights.width());
            require!(
                width == 1,
                "the {name} must be one column, and have {width}"
            );
            require!(
                count == points.rows(),
                "there are {count} {name} for {} points",
                points.rows()
            );
        }
        let filled = Table::with_nan_for_missing;
        Ok(Self {
            points: filled(points.clone())?,
            attributes: attributes.clone().map(filled).transpose()?,
            weights: weights.clone().map(filled).transpose()?,
        })
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table<'a, T>> {
        std::iter::once(&self.points)
            .chain(&self.attributes)
            .chain(&self.weights)
    }
}

/// What a function needs of the points that it is for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    name: &'static str,
    width: Option<usize>,
    attributes: usize,
    /// Whether it may read where a point lies, and not only how far it is from another.
    pub reads_coordinates: bool,
}

impl Needs {
    pub fn of_term<F: Term>() -> Self {
        Self {
            name: std::any::type_name::<F>(),
            width: F::WIDTH,
            attributes: F::ATTRIBUTES,
            reads_coordinates: true,
        }
    }

    pub fn of_terms<F: Terms<N>, const N: usize>() -> Self {
        Self {
            name: std::any::type_name::<F>(),
            width: F::WIDTH,
            attributes: F::ATTRIBUTES,
            reads_coordinates: true,
        }
    }

    pub fn of_formula(compiled: &Compiled, width: usize) -> Self {
        Self {
            reads_coordinates: compiled.reads_coordinates(width),
            ..Self::default()
        }
    }

    /// `width` is `None` if no point shows it.
    pub fn check(self, width: Option<usize>, attributes: u32) -> Result<()> {
        let name = self.name;
        if let (Some(needed), Some(width)) = (self.width, width) {
            require!(
                needed == width,
                "`{name}` is for points with {needed} coordinates, and these have {width}"
            );
        }
        require!(
            self.attributes <= attributes as usize,
            "`{name}` reads {} attributes of each point, and the job was given {attributes}",
            self.attributes
        );
        Ok(())
    }
}

/// How many attributes each point has, given each set and its attributes.
pub(crate) fn attribute_count<T>(
    (points, attributes): (&Table<T>, Option<&Table<T>>),
    (others, other_attributes): (Option<&Table<T>>, Option<&Table<T>>),
) -> Result<u32> {
    let count_of = |points: &Table<T>, attributes: Option<&Table<T>>, name| {
        let Some(attributes) = attributes else {
            return Ok(0);
        };
        let ((rows, count), most) = (attributes.shape(), Variant::MOST_ATTRIBUTES);
        require!(
            rows == points.rows(),
            "there are {rows} rows of {name} for {} points",
            points.rows()
        );
        require!(
            count <= most as usize,
            "each point has {count} {name}, and the limit is {most}"
        );
        Ok(count as u32)
    };
    let count = count_of(points, attributes, "attributes")?;
    match others {
        Some(others) => {
            let other_count = count_of(others, other_attributes, "other attributes")?;
            require!(
                count == other_count,
                "the first set's points have {count} attributes, and the second's have {other_count}"
            );
        }
        None => {
            require!(
                other_attributes.is_none(),
                "other attributes were given, but there is no other set of points"
            );
        }
    }
    Ok(count)
}
