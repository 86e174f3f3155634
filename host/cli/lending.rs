//! Lends the tables that were read to the library's jobs, where they lie.

use tuplewise::{Element, MixedTable, Result, Table};
use tuplewise_files::{Array, Cell, Comparable, Matrix, Typed};

pub fn table<T: Element + bytemuck::Pod>(matrix: &Matrix<T>) -> Result<Table<'_, T>> {
    Table::from_strides(matrix.values(), matrix.shape(), matrix.strides())
}

/// Work on a table of whichever type an [`Array`] has.
pub trait Visitor<'a> {
    type Output;

    fn visit<T: Element<Sum: Into<Cell<'static>>> + Into<Cell<'static>>>(
        self,
        table: Table<'a, T>,
    ) -> Result<Self::Output>;
}

/// Gives the visitor the array's table, with booleans as `u8`, and `f16` as a copy in `singles`.
pub fn visit<'a, V: Visitor<'a>>(
    array: &'a Array,
    singles: &'a mut Vec<f32>,
    visitor: V,
) -> Result<V::Output> {
    match array {
        Array::I8(matrix) => visitor.visit(table(matrix)?),
        Array::I16(matrix) => visitor.visit(table(matrix)?),
        Array::I32(matrix) => visitor.visit(table(matrix)?),
        Array::I64(matrix) => visitor.visit(table(matrix)?),
        Array::U8(matrix) => visitor.visit(table(matrix)?),
        Array::U16(matrix) => visitor.visit(table(matrix)?),
        Array::U32(matrix) => visitor.visit(table(matrix)?),
        Array::U64(matrix) => visitor.visit(table(matrix)?),
        Array::F32(matrix) => visitor.visit(table(matrix)?),
        Array::F64(matrix) => visitor.visit(table(matrix)?),
        Array::Bool(matrix) => {
            let bytes: &[u8] = bytemuck::cast_slice(matrix.values());
            visitor.visit(Table::from_strides(
                bytes,
                matrix.shape(),
                matrix.strides(),
            )?)
        }
        Array::F16(matrix) => {
            *singles = matrix.iter().map(f32::from).collect();
            let shape = matrix.shape();
            visitor.visit(Table::from_strides(singles, shape, (shape.1, 1))?)
        }
    }
}

/// Owns the numbers by which a table's rows are compared.
pub struct RowKeys<'a> {
    columns: Vec<Comparable<'a>>,
    singles: Vec<f32>,
}

impl<'a> RowKeys<'a> {
    /// As [`Typed::comparable`].
    pub fn new(cells: &'a Typed, ordered: bool) -> Self {
        Self {
            columns: cells.comparable(ordered),
            singles: Vec::new(),
        }
    }

    pub fn table(&mut self) -> Result<MixedTable<'_>> {
        let mut keys = MixedTable::new();
        for column in &self.columns {
            keys = match column {
                Comparable::Array(array) => return visit(array, &mut self.singles, IntoMixed),
                Comparable::Presence(ranks) => keys.with(ranks),
                Comparable::I64(values) => keys.with(*values),
                Comparable::U64(values) => keys.with(*values),
                Comparable::F64(values) => keys.with(*values),
                Comparable::Codes(codes) => keys.with(codes),
            };
        }
        Ok(keys)
    }
}

struct IntoMixed;

impl<'a> Visitor<'a> for IntoMixed {
    type Output = MixedTable<'a>;

    fn visit<T: Element>(self, table: Table<'a, T>) -> Result<MixedTable<'a>> {
        Ok(MixedTable::new().with(table))
    }
}
