//! A back end, and memory on it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::strided::Strided;

use super::resident::Resident;
use super::table::{Strides, View};
use crate::base::memory;
use crate::runtime::cpu::Cpu;
use crate::runtime::gpu::{Buffer, Gpu};
use crate::{Backend, Device, Result, Table};

#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    Cpu(&'a Cpu),
    Gpu(&'a Arc<Gpu>),
}

impl Device {
    /// Where a result ends: where [`Device::upload`] puts a table if it is to stay `resident`, and else on the host.
    pub(crate) fn place_of_results(&self, resident: bool) -> Result<Place<'_>> {
        let gpu = self.gpu_for(None, resident)?.filter(|_| resident);
        Ok(gpu.map_or(Place::Cpu(&self.cpu), Place::Gpu))
    }
}

impl Place<'_> {
    pub fn backend(self) -> Backend {
        match self {
            Self::Cpu(_) => Backend::Cpu,
            Self::Gpu(gpu) => gpu.backend(),
        }
    }

    /// Room for `count` values, which hold nothing in particular.
    pub fn allocate<E: Pod>(self, count: u64) -> Result<Array<E>> {
        Ok(match self {
            Self::Cpu(_) => Array::on_host(memory::allocate(
                usize::try_from(count).unwrap_or(usize::MAX),
            )?),
            Self::Gpu(gpu) => Array::Gpu(gpu.allocate::<E>(count)?),
        })
    }

    /// Values of up to 8 bytes.
    pub fn zeros<E: Pod>(self, count: usize) -> Result<Array<E>> {
        Ok(match self {
            Self::Cpu(_) => Array::on_host(memory::allocate(count)?),
            Self::Gpu(gpu) => Array::Gpu(gpu.filled(count as u64, E::zeroed())?),
        })
    }

    pub fn holding<E: Pod + Send + Sync>(self, values: Vec<E>) -> Result<Array<E>> {
        Ok(match self {
            Self::Cpu(_) => Array::on_host(values),
            Self::Gpu(gpu) => {
                let buffer = gpu.allocate::<E>(values.len() as u64)?;
                buffer.upload(&values)?;
                Array::Gpu(buffer)
            }
        })
    }

    /// The table here, with strides: itself if it can be, or else a copy.
    pub fn fetch<'t, T: Pod + Send + Sync>(self, table: &Table<'t, T>) -> Result<Table<'t, T>> {
        Ok(match self {
            Self::Gpu(gpu) => gpu.resident(table)?.into_table(),
            Self::Cpu(_) if table.on_host().dense().is_some() => table.clone(),
            Self::Cpu(_) => table.on_host().to_owned()?.into_table(),
        })
    }

    /// The memory that [`Place::fetch`] takes.
    pub fn bytes_to_fetch<T: Pod>(self, table: &Table<T>) -> u64 {
        let is_here = match self {
            Self::Gpu(_) => table.resident().is_some(),
            Self::Cpu(_) => table.on_host().dense().is_some(),
        };
        if is_here { 0 } else { table.bytes() }
    }

    /// Waits for the queued work.
    pub fn wait(self) -> Result<()> {
        match self {
            Self::Cpu(_) => Ok(()),
            Self::Gpu(gpu) => gpu.wait(),
        }
    }
}

/// Of a table that was [fetched](Place::fetch).
pub(crate) fn strided<T: Pod>(table: &Table<T>) -> Strided<T> {
    if let Some(resident) = table.resident() {
        return resident.strided();
    }
    let Some((values, strides)) = table.on_host().dense() else {
        assert!(table.bytes() == 0, "it was fetched");
        return Strided::NONE;
    };
    Strided {
        first: Global::new(values.as_ptr().expose_provenance() as u64),
        row_stride: strides.row as u64,
        column_stride: strides.column as u64,
        width: table.width() as u32,
    }
}

pub(crate) enum Array<E> {
    /// The schedule writes through the address, while nothing borrows the values.
    Host(Vec<E>, u64),
    Gpu(Buffer),
}

impl<E: Pod> Array<E> {
    pub fn on_host(mut values: Vec<E>) -> Self {
        let address = values.as_mut_ptr().expose_provenance() as u64;
        Self::Host(values, address)
    }

    pub fn global(&self) -> Global<E> {
        Global::new(match self {
            Self::Host(_, address) => *address,
            Self::Gpu(buffer) => buffer.address(),
        })
    }

    pub fn global_or_none(array: Option<&Self>) -> Global<E> {
        array.map_or(Global::NONE, Self::global)
    }
}

impl<E: Pod + Send + Sync> Array<E> {
    /// Waits for the queued work.
    pub fn read(&self, range: Range<usize>) -> Result<Cow<'_, [E]>> {
        Ok(match self {
            Self::Host(values, _) => values[range].into(),
            Self::Gpu(buffer) => {
                let mut values = memory::allocate(range.len())?;
                buffer.download_from(range.start, &mut values)?;
                values.into()
            }
        })
    }

    /// As [`Array::read`], of its first values.
    pub fn read_into(&self, first: &mut [E]) -> Result<()> {
        match self {
            Self::Host(values, _) => first.copy_from_slice(&values[..first.len()]),
            Self::Gpu(buffer) => buffer.download_from(0, first)?,
        }
        Ok(())
    }

    /// All of its `length` values.
    pub fn into_vec(self, length: usize) -> Result<Vec<E>> {
        match self {
            Self::Host(values, _) => Ok(values),
            Self::Gpu(_) => self.read(0..length).map(Cow::into_owned),
        }
    }

    /// Its first `length` values at this place: itself if it is there, or else a copy that is complete.
    pub fn moved_to(self, place: Place, length: usize) -> Result<Self> {
        match (&self, place) {
            (Self::Gpu(_), Place::Gpu(_)) => Ok(self),
            _ => {
                let copy = place.holding(self.into_vec(length)?)?;
                place.wait().map(|()| copy)
            }
        }
    }

    /// As [`Array::into_table`], after it has [moved](Array::moved_to).
    pub fn into_table_at(self, place: Place, shape: (usize, usize)) -> Result<Table<'static, E>> {
        Ok(self.moved_to(place, shape.0 * shape.1)?.into_table(shape))
    }

    /// Its values are the table's, row by row.
    pub fn into_table(self, shape: (usize, usize)) -> Table<'static, E> {
        let strides = Strides::row_major(shape.1);
        match self {
            Self::Host(values, _) => View::owning(values, shape, strides).into_table(),
            Self::Gpu(buffer) => Resident::new(buffer, shape, strides).into_table(),
        }
    }
}
