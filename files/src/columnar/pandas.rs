//! The index that pandas saves with a table.

use std::sync::Arc;

use arrow_array::Int64Array;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde_json::Value;

use super::{Group, Groups};
use crate::Result;
use crate::memory::Expansion;

/// The most numbers of a range that are made at once, where no other field sets the pace.
const ROWS_IN_A_BATCH: i64 = 1 << 17;

/// Gives the fields of the index. Evenly spaced integers are saved as a range in place of a field, and get a
/// last one here, unless they are only the rows' numbers.
pub(super) fn with_index(
    schema: SchemaRef,
    groups: Box<dyn Groups>,
    rows: usize,
) -> (SchemaRef, Box<dyn Groups>, Vec<usize>) {
    let description = schema.metadata().get("pandas").map_or("", |it| it.as_str());
    let description: Value = serde_json::from_str(description).unwrap_or_default();
    let levels = (description["index_columns"].as_array()).map_or(&[][..], Vec::as_slice);
    let field = schema.fields().len();
    if let [level] = levels
        && let Some((start, step)) = range(level, rows)
        && ((start, step) != (0, 1) || level["name"].is_string())
    {
        // pandas calls a stored level so, if it has no name of its own.
        let name = (level["name"].as_str()).filter(|name| schema.index_of(name).is_err());
        let last = Field::new(name.unwrap_or("__index_level_0__"), DataType::Int64, false);
        let fields = schema.fields().iter().cloned().chain([last.into()]);
        let groups = WithRange {
            groups,
            field,
            start,
            step,
        };
        let schema = Schema::new(Vec::from_iter(fields));
        return (schema.into(), Box::new(groups), vec![field]);
    }
    let is_level = |&field: &usize| levels.iter().any(|it| it == schema.field(field).name());
    let index = (0..field).filter(is_level).collect();
    (schema, groups, index)
}

/// Its start and step. A table that was filtered or split after pandas keeps a range of the wrong length.
fn range(level: &Value, rows: usize) -> Option<(i64, i64)> {
    let [start, stop, step] = ["start", "stop", "step"].map(|key| level[key].as_i64());
    let (start, step) = (start?, step?);
    let span = (i128::from(stop?) - i128::from(start)) * i128::from(step.signum());
    let length = (step != 0).then(|| (span.max(0) as u128).div_ceil(step.unsigned_abs().into()));
    (length? == rows as u128).then_some((start, step))
}

/// A file's groups, with a range as one more field.
struct WithRange {
    groups: Box<dyn Groups>,
    field: usize,
    start: i64,
    step: i64,
}

impl WithRange {
    fn numbers(&self, first_row: i64, count: i64) -> Arc<Int64Array> {
        let number = |row: i64| self.start.wrapping_add(row.wrapping_mul(self.step));
        let numbers = (0..count).map(|row| number(first_row.wrapping_add(row)));
        Arc::new(Int64Array::from_iter_values(numbers))
    }
}

impl Groups for WithRange {
    fn sizes(&self) -> Vec<i64> {
        self.groups.sizes()
    }

    fn decoders(&self, fields: &[usize], expansion: &Expansion) -> Result<Vec<Group<'_>>> {
        let Some(stored) = fields.strip_suffix(&[self.field]) else {
            return self.groups.decoders(fields, expansion);
        };
        let mut others = match stored {
            [] => Vec::new().into_iter(),
            _ => self.groups.decoders(stored, expansion)?.into_iter(),
        };
        let (mut decoders, mut end) = (Vec::<Group>::new(), 0_i64);
        for size in self.sizes() {
            let (start, others) = (end, others.next());
            end = end.saturating_add(size);
            decoders.push(Box::new(move |visit| {
                let mut row = start;
                let mut with_range = |arrays: &[_], count| {
                    let arrays = [arrays, &[self.numbers(row, count) as _]].concat();
                    row = row.saturating_add(count);
                    visit(&arrays)
                };
                if let Some(decode) = &others {
                    return decode(&mut |arrays| with_range(arrays, arrays[0].len() as i64));
                }
                for first in (0..size).step_by(ROWS_IN_A_BATCH as usize) {
                    if with_range(&[], ROWS_IN_A_BATCH.min(size - first))?.is_break() {
                        break;
                    }
                }
                Ok(())
            }));
        }
        Ok(decoders)
    }
}
