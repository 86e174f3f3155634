//! The rows that a sweep kept, on the back end that found them.

use std::borrow::Cow;

use bytemuck::Pod;
use tuplewise_gpu::jobs::product::kernels::kept::{By, scaled};
use tuplewise_gpu::math::vector::Scalar;

use crate::Result;
use crate::base::memory::{allocate, collect, reserve};
use crate::data::place::Array;
use crate::jobs::product::gpu::kept::RowList;
use crate::primitives::sort::List;

/// Some rows' numbers, and their values if the job has any.
pub(crate) enum Kept<T> {
    Host(Vec<u64>, Vec<T>),
    Gpu(RowList<T>),
}

impl<T> Default for Kept<T> {
    fn default() -> Self {
        Self::Host(Vec::new(), Vec::new())
    }
}

impl<T: Scalar> Kept<T> {
    pub fn len(&self) -> usize {
        match self {
            Self::Host(numbers, _) => numbers.len(),
            Self::Gpu(list) => list.numbers().len as usize,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Their numbers, on the host.
    pub fn numbers(&self) -> Result<Cow<'_, [u64]>> {
        match self {
            Self::Host(numbers, _) => Ok(numbers.into()),
            Self::Gpu(list) => download(list.numbers()).map(Cow::from),
        }
    }

    /// The number of the row at this position.
    pub fn number(&self, position: usize) -> Result<u64> {
        match self {
            Self::Host(numbers, _) => Ok(numbers[position]),
            Self::Gpu(list) => read(list.numbers(), position),
        }
    }

    /// The value of the row at this position, which has one.
    pub fn value(&self, position: usize) -> Result<T> {
        match self {
            Self::Host(_, values) => Ok(values[position]),
            Self::Gpu(list) => read(list.values().expect("it has values"), position),
        }
    }

    pub fn into_vecs(self) -> Result<(Vec<u64>, Vec<T>)> {
        match self {
            Self::Host(numbers, values) => Ok((numbers, values)),
            Self::Gpu(list) => {
                let values = list.values().map(download).transpose()?;
                Ok((download(list.numbers())?, values.unwrap_or_default()))
            }
        }
    }

    /// The numbers and the values where they lie, and how many values there are.
    pub fn into_arrays(self) -> (Array<u64>, Array<T>, usize) {
        match self {
            Self::Host(numbers, values) => {
                let count = values.len();
                (Array::on_host(numbers), Array::on_host(values), count)
            }
            Self::Gpu(list) => {
                let (numbers, values) = list.into_lists();
                let (values, count) = match values {
                    Some(values) => (Array::Gpu(values.buffer), values.len as usize),
                    None => (Array::on_host(Vec::new()), 0),
                };
                (Array::Gpu(numbers.buffer), values, count)
            }
        }
    }

    /// Adds more rows of the same job after these.
    pub fn append(&mut self, more: Self) -> Result<()> {
        *self = match (std::mem::take(self), more) {
            (none, rows) | (rows, none) if none.is_empty() => rows,
            (Self::Gpu(first), Self::Gpu(more)) => Self::Gpu(first.joined(more)?),
            (first, more) => {
                let (mut first, more) = (first.into_vecs()?, more.into_vecs()?);
                reserve(&mut first.0, more.0.len()).and(reserve(&mut first.1, more.1.len()))?;
                first.0.extend(more.0);
                first.1.extend(more.1);
                Self::Host(first.0, first.1)
            }
        };
        Ok(())
    }

    /// The first `count > 0` rows by their values, in that order.
    pub fn sorted(self, count: usize, by: By) -> Result<Self> {
        self.first(count, by, true)
    }

    /// As [`Kept::sorted`], but only the last need be in its place.
    pub fn trimmed(self, count: usize, by: By) -> Result<Self> {
        self.first(count, by, false)
    }

    fn first(self, count: usize, by: By, in_order: bool) -> Result<Self> {
        let (numbers, values) = match self {
            Self::Gpu(list) => return list.first(count, by).map(Self::Gpu),
            Self::Host(numbers, values) => (numbers, values),
        };
        let keyed = |(number, value)| ((by.key(value), number), value);
        let mut rows = collect(numbers.into_iter().zip(values).map(keyed))?;
        if rows.len() >= count {
            rows.select_nth_unstable_by_key(count - 1, |row| row.0);
            rows.truncate(count);
        }
        if in_order {
            rows.sort_unstable_by_key(|row| row.0);
        }
        Ok(Self::Host(
            collect(rows.iter().map(|&((_, number), _)| number))?,
            collect(rows.iter().map(|row| row.1))?,
        ))
    }

    /// The first `count` rows as they lie, with their values times `factor`.
    pub fn scaled(self, count: usize, factor: f64) -> Result<Self> {
        match self {
            _ if count >= self.len() && factor == 1.0 => Ok(self),
            Self::Gpu(list) => list.scaled(count, factor).map(Self::Gpu),
            Self::Host(mut numbers, mut values) => {
                numbers.truncate(count);
                values.truncate(count);
                for value in &mut values {
                    *value = scaled(*value, T::from_f64(factor));
                }
                Ok(Self::Host(numbers, values))
            }
        }
    }

    /// Of rows in order, without those that have these numbers, which are some of theirs and in order too.
    pub fn without(self, dropped: &[u64]) -> Result<Self> {
        match self {
            Self::Gpu(list) => list.without(dropped).map(Self::Gpu),
            Self::Host(mut numbers, mut values) => {
                let is_spared = || {
                    let mut dropped = dropped.iter().peekable();
                    move |number: &u64| dropped.next_if_eq(&number).is_none()
                };
                let mut of_values = numbers.iter().map(is_spared());
                values.retain(|_| of_values.next() == Some(true));
                numbers.retain(is_spared());
                Ok(Self::Host(numbers, values))
            }
        }
    }
}

fn download<E: Pod + Send + Sync>(list: &List<E>) -> Result<Vec<E>> {
    let mut values = allocate(list.len as usize)?;
    list.buffer.download(&mut values).map(|()| values)
}

fn read<E: Pod>(list: &List<E>, position: usize) -> Result<E> {
    let mut value = [E::zeroed()];
    list.buffer.read(position, &mut value).map(|()| value[0])
}
