//! A product whose axes are loaded, with the options that every use of it shares.

use std::ops::Range;

use tuplewise::{Backend, Device, Element, Product, ProductBlock};
use tuplewise_files::Words;

use super::axis::Axis;
use super::copies::Copies;
use super::number::Type;
use super::speller::{RowSpeller, Speller};
use crate::failure::Result;
use crate::output::Output;
use crate::running::{Precision, Watch};

pub struct Job<'a> {
    pub device: &'a Device,
    pub axes: &'a [Axis],
    pub copies: Copies,
    pub all_rows: Range<u64>,
    /// This rank's alone, if each writes its part.
    pub rows: Range<u64>,
    pub header: Option<Words>,
    pub cell_type: Option<Type>,
    pub precision: Option<Precision>,
    pub output: &'a Output,
}

/// Takes a number of rows, and their cells.
pub type Take<'a, T = u64> = dyn FnMut(usize, &[T]) -> Result<()> + 'a;
/// Gives rows to a [`Take`], in blocks.
pub type Stream<'a, T = u64> = dyn Fn(&mut Watch, &mut Take<T>) -> Result<()> + 'a;

/// What `--json` says of a table or a count.
pub struct Report {
    pub count: u64,
    pub backend: Backend,
    pub seconds: f64,
}

impl Report {
    pub fn new(count: u64, watch: &Watch) -> Self {
        Self {
            count,
            backend: watch.backend,
            seconds: watch.seconds(),
        }
    }
}

impl Job<'_> {
    pub fn width(&self) -> usize {
        self.axes.len() * self.copies.count()
    }

    /// Of one copy of the axes.
    pub fn indices(&self) -> Product<'_, u64> {
        self.device
            .product_of_indices(self.axes.iter().map(Axis::len))
    }

    /// Takes a product of one copy of the axes to the job's copies and rows.
    pub fn watched<'w, T: Element>(
        &self,
        product: Product<'w, T>,
        watch: &'w mut Watch,
    ) -> Product<'w, T> {
        let product = self.copies.of(product).rows(self.rows.clone());
        product.progress(|progress| watch.update(progress))
    }

    pub fn stream<T: Element>(
        &self,
        product: Product<T>,
        watch: &mut Watch,
        take: &mut Take<T>,
    ) -> Result<()> {
        self.watched(product, watch)
            .stream(|ProductBlock { rows, .. }| {
                take(
                    rows.rows(),
                    rows.as_slice().expect("a block is on the host"),
                )
            })
    }

    /// The type that an axis's decimals are written in, without `--type`.
    pub fn float_type(&self, axis: &Axis) -> Type {
        match self.precision {
            Some(Precision::F32) => Type::F32,
            None if axis.is_single_precision() => Type::F32,
            _ => Type::F64,
        }
    }

    pub fn spellers(&self) -> Result<Vec<Speller<'_>>> {
        let speller = |axis| {
            Speller::new(
                axis,
                self.cell_type,
                self.float_type(axis),
                self.output.guard(),
            )
        };
        self.axes.iter().map(speller).collect()
    }

    pub fn row_speller(&self) -> Result<RowSpeller<'_>> {
        Ok(RowSpeller {
            spellers: self.spellers()?,
            indices: self.copies.of(self.indices()),
            header: self.header.as_ref(),
        })
    }
}
