//! A result whose length is not known ahead, gathered from blocks of rows.

use std::sync::Arc;

use bytemuck::Pod;

use super::place::{Array, Place};
use crate::base::memory;
use crate::runtime::gpu::{Buffer, Gpu};
use crate::runtime::{interrupt, parallel, transfer};
use crate::{Backend, Device, Error, Result, Table};

/// How large a result may grow: to half the memory limit. The other half is for the job that finds its rows,
/// and afterwards for joining the blocks on a GPU.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    limit: u64,
    bytes_in_a_row: u64,
}

impl Allowance {
    /// A row has so many bytes in all of the result's tables together.
    pub fn new(device: &Device, bytes_in_a_row: u64) -> Self {
        Self {
            limit: device.memory_limit,
            bytes_in_a_row: bytes_in_a_row.max(1),
        }
    }

    /// Fails with [`Error::ResultTooLarge`] if so many rows pass it.
    pub fn check(self, rows: u64) -> Result<()> {
        if rows <= self.most_rows() {
            return Ok(());
        }
        let (needed, limit) = (self.bytes(rows).saturating_mul(2), self.limit);
        Err(self.blame(rows, Error::MemoryLimit { needed, limit }))
    }

    /// Blames a result of so many rows, if the error is a lack of memory.
    pub fn blame(self, rows: u64, error: Error) -> Error {
        error.blaming_result(u128::from(rows) * u128::from(self.bytes_in_a_row))
    }

    fn most_rows(self) -> u64 {
        self.limit / 2 / self.bytes_in_a_row
    }

    fn bytes(self, rows: u64) -> u64 {
        rows.saturating_mul(self.bytes_in_a_row)
    }
}

/// One of the result's tables, row by row. A result of one block that lies in the right place is never copied.
pub(crate) struct Growing<'a, E> {
    store: Store<'a, E>,
    rows: usize,
    width: usize,
    allowance: Allowance,
}

enum Store<'a, E> {
    Host(Vec<E>),
    /// The blocks, each of which is full.
    Gpu(&'a Arc<Gpu>, Vec<Buffer>),
}

impl<'a, E: Pod + Send + Sync> Growing<'a, E> {
    /// The table will lie at `place`.
    pub fn new(place: Place<'a>, width: usize, allowance: Allowance) -> Self {
        Self {
            store: match place {
                Place::Cpu(_) => Store::Host(Vec::new()),
                Place::Gpu(gpu) => Store::Gpu(gpu, Vec::new()),
            },
            rows: 0,
            width,
            allowance,
        }
    }

    /// Adds the first `rows` rows of a block, which lies on the host or on the device's GPU. It fails with
    /// [`Error::ResultTooLarge`] if the allowance or the memory runs out.
    pub fn append(&mut self, block: Array<E>, rows: usize) -> Result<()> {
        let (allowance, all) = (self.allowance, (self.rows + rows) as u64);
        allowance.check(all)?;
        self.store(block, rows * self.width, all)
            .map_err(|error| allowance.blame(all, error))?;
        self.rows += rows;
        Ok(())
    }

    /// It waits for the queued work.
    pub fn into_table(self) -> Result<Table<'static, E>> {
        let shape = (self.rows, self.width);
        let whole = match self.store {
            Store::Host(values) => Array::on_host(values),
            Store::Gpu(gpu, blocks) => {
                let whole = joined(gpu, blocks)
                    .map_err(|error| self.allowance.blame(shape.0 as u64, error))?;
                gpu.wait().map(|()| Array::Gpu(whole))?
            }
        };
        Ok(whole.into_table(shape))
    }

    /// With these `length` values, the table has `all` rows.
    fn store(&mut self, block: Array<E>, length: usize, all: u64) -> Result<()> {
        let values = match &mut self.store {
            _ if length == 0 => return Ok(()),
            Store::Gpu(gpu, blocks) => {
                blocks.push(exactly(gpu, block, length)?);
                return Ok(());
            }
            Store::Host(values) if values.is_empty() => {
                *values = block.into_vec(length)?;
                values.truncate(length);
                values.shrink_to_fit();
                return Ok(());
            }
            Store::Host(values) => values,
        };
        let before = values.len();
        if before + length > values.capacity() {
            let rows = (all + all / 2).min(self.allowance.most_rows());
            grow(
                values,
                rows as usize * self.width,
                self.allowance.bytes(rows),
            )?;
        }
        let at_once = transfer::BYTES_TO_FAULT_IN / size_of::<E>();
        match block {
            Array::Host(more, _) => {
                for piece in more[..length].chunks(at_once) {
                    interrupt::check();
                    values.extend_from_slice(piece);
                }
            }
            Array::Gpu(buffer) => {
                let fresh = &mut values.spare_capacity_mut()[..length];
                parallel::for_each_chunk(fresh, at_once, &|_, fresh| {
                    fresh.fill(std::mem::MaybeUninit::zeroed())
                });
                // SAFETY: so many more values were just zeroed, which makes an `E`.
                unsafe { values.set_len(before + length) };
                buffer.download(&mut values[before..])?;
            }
        }
        Ok(())
    }
}

/// Makes room for `capacity` values, if the system would give the `bytes` of the whole result.
fn grow<E>(values: &mut Vec<E>, capacity: usize, bytes: u64) -> Result<()> {
    let refusal = |_| Error::OutOfMemory {
        backend: Backend::Cpu,
        bytes,
    };
    // Linux judges a growing allocation by each step alone, and would grant more than it has.
    let mut whole = Vec::<u8>::new();
    whole
        .try_reserve_exact(usize::try_from(bytes).unwrap_or(usize::MAX))
        .map_err(refusal)?;
    drop(std::hint::black_box(whole));

    values
        .try_reserve_exact(capacity - values.len())
        .map_err(refusal)?;
    memory::prefer_huge_pages(values);
    Ok(())
}

/// The block's first `length` values on the GPU, with no room to spare, which the allowance would not count.
fn exactly<E: Pod + Send + Sync>(gpu: &Arc<Gpu>, block: Array<E>, length: usize) -> Result<Buffer> {
    let bytes = (length * size_of::<E>()) as u64;
    match block {
        Array::Gpu(buffer) if buffer.bytes == bytes => Ok(buffer),
        Array::Gpu(buffer) => {
            let copy = gpu.allocate::<u8>(bytes)?;
            copy.copy_from(0, &buffer, bytes).map(|()| copy)
        }
        Array::Host(values, _) => {
            let copy = gpu.allocate::<u8>(bytes)?;
            copy.upload(&values[..length]).map(|()| copy)
        }
    }
}

fn joined(gpu: &Arc<Gpu>, mut blocks: Vec<Buffer>) -> Result<Buffer> {
    if blocks.len() == 1 {
        return Ok(blocks.remove(0));
    }
    let whole = gpu.allocate::<u8>(blocks.iter().map(|block| block.bytes).sum())?;
    let mut offset = 0;
    for block in blocks {
        whole.copy_from(offset, &block, block.bytes)?;
        offset += block.bytes;
    }
    Ok(whole)
}
