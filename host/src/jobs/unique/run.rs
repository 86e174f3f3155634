//! Picks a back end for a `unique` job, keeps it to the memory limit, and collects what was asked for.

use super::keys::Keys;
use super::{Distinct, Wanted, cpu, gpu};
use crate::base::element::sealed::Sealed;
use crate::base::memory::allocate;
use crate::base::progress::{Callback, Reporter};
use crate::data::resident::Resident;
use crate::data::table::{AnyTable, BitsTable, Strides, View, with_bits};
use crate::primitives::sort::List;
use crate::runtime::parallel;
use crate::{Backend, Device, Result, Table};

/// The pieces that progress is told in.
const PIECES: u64 = 100;

/// A result before its types are given back to it.
pub(super) type Found = Distinct<Vec<AnyTable<'static>>, Table<'static, usize>>;

pub(super) fn run(
    device: &Device,
    keys: Keys,
    wanted: Wanted,
    progress: &mut Callback,
) -> Result<Found> {
    let (rows, row_bytes) = (keys.rows, keys.row_bytes());
    let result_bytes = |count: u32| {
        let list =
            |is_wanted, len| u64::from(is_wanted) * u64::from(len) * size_of::<usize>() as u64;
        let kept = u64::from(wanted.rows) * u64::from(count) * row_bytes;
        kept + list(wanted.index, count) + list(wanted.inverse, rows) + list(wanted.counts, count)
    };
    let gpu = keys.choose_gpu(device, None, result_bytes(rows), wanted.resident)?;
    let working = keys.working_bytes(gpu.is_some());
    let check_memory = |count| device.spare_memory(working.saturating_add(result_bytes(count)));
    check_memory(rows.min(1))?;

    let keys = keys.place(gpu)?;
    let backend = gpu.map_or(Backend::Cpu, |gpu| gpu.backend());
    let mut reporter = Reporter::start(PIECES * u64::from(rows > 0), backend, progress)?;
    let part_way = &mut |share| reporter.part_way(share);
    let needs_inverse = wanted.inverse || wanted.counts;
    let found = if let Some(gpu) = gpu {
        let groups = gpu::Groups::find(gpu, keys, part_way)?;
        check_memory(groups.index.len)?;
        let inverse = needs_inverse.then(|| groups.inverse()).transpose()?;
        let if_inverse = |is_wanted| inverse.as_ref().filter(|_| is_wanted);
        let found = Distinct {
            count: groups.index.len as usize,
            rows: if wanted.rows {
                groups.rows()?
            } else {
                Vec::new()
            },
            index: wanted
                .index
                .then(|| groups.index.widened())
                .transpose()?
                .map(on_gpu),
            inverse: if_inverse(wanted.inverse)
                .map(List::widened)
                .transpose()?
                .map(on_gpu),
            counts: if_inverse(wanted.counts)
                // SAFETY: `inverse` came from these groups.
                .map(|inverse| unsafe { groups.counts(inverse) })
                .transpose()?
                .map(on_gpu),
        };
        gpu.wait().map(|()| found)?
    } else {
        let groups = cpu::Groups::find(&device.cpu, keys, part_way)?;
        check_memory(groups.index.len() as u32)?;
        let inverse = needs_inverse.then(|| groups.inverse()).transpose()?;
        let if_inverse = |is_wanted| inverse.as_deref().filter(|_| is_wanted);
        let on_host = |list: &[u32]| device.cpu.install(|| on_host(list));
        Distinct {
            count: groups.index.len(),
            rows: if wanted.rows {
                groups.rows()?
            } else {
                Vec::new()
            },
            index: wanted.index.then(|| on_host(&groups.index)).transpose()?,
            inverse: if_inverse(wanted.inverse).map(on_host).transpose()?,
            counts: if_inverse(wanted.counts)
                .map(|inverse| on_host(&groups.counts(inverse)?))
                .transpose()?,
        }
    };
    reporter.finish().map(|()| found)
}

/// The parts in the host's memory.
pub(crate) fn download(parts: Vec<AnyTable<'static>>) -> Result<Vec<AnyTable<'static>>> {
    let download = |mut part: AnyTable<'static>| {
        part.bits = with_bits!(part.bits, |table| BitsTable::new(table.download()?));
        Ok(part)
    };
    parts.into_iter().map(download).collect()
}

fn on_gpu(list: List<u64>) -> Table<'static, usize> {
    assert_eq!(usize::BITS, 64, "CUDA has no other hosts");
    Resident::new(list.buffer, (list.len as usize, 1), Strides::row_major(1)).into_table()
}

fn on_host(list: &[u32]) -> Result<Table<'static, usize>> {
    let mut wide = allocate::<<usize as Sealed>::Bits>(list.len())?;
    parallel::for_each_chunk(&mut wide, cpu::ROWS_IN_A_BLOCK, &|first, block| {
        block
            .iter_mut()
            .zip(&list[first..])
            .for_each(|(wide, &narrow)| *wide = narrow.into());
    });
    let bits = View::owning(wide, (list.len(), 1), Strides::row_major(1)).into_table();
    // SAFETY: any bits make an integer.
    Ok(unsafe { Table::from_bits(bits) })
}
