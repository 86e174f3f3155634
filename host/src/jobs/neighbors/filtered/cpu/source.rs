//! Reads a set's prepared rows where they lie, so that no copy of them is needed.

use tuplewise_gpu::ops::metric::{Preparation, Unit};

use crate::base::memory;
use crate::data::table::{Strides, View};
use crate::runtime::cpu::Cpu;
use crate::runtime::parallel;
use crate::runtime::simd::Simd;
use crate::{Result, Table};

const VALUES_FOR_A_THREAD: usize = 1 << 16;

pub(super) struct Source<'s, T> {
    view: &'s View<'s, T>,
    /// One for each row, or none if the rows need no preparation.
    units: Vec<Unit>,
}

impl<'s, T: Simd> Source<'s, T> {
    pub fn new(cpu: &Cpu, table: &'s Table<T>, preparation: Preparation) -> Result<Self> {
        let (view, width) = (table.on_host(), table.width());
        let plain = Self {
            view,
            units: Vec::new(),
        };
        if preparation == Preparation::NONE {
            return Ok(plain);
        }
        let (mut units, at_once) = (
            memory::allocate(table.rows())?,
            VALUES_FOR_A_THREAD.div_ceil(width),
        );
        cpu.install(|| {
            parallel::for_each(units.chunks_mut(at_once).enumerate(), |(number, units)| {
                let mut room = vec![T::zeroed(); width];
                for (row, unit) in (number * at_once..).zip(units) {
                    let values = plain.row(row as u32, &mut room);
                    let values = (width as u32, |axis: u32| values[axis as usize]);
                    *unit = Unit::of(values, preparation == Preparation::CENTRED);
                }
            })
        });
        Ok(Self { view, units })
    }

    /// The row itself if it can be, or else a copy in `room`, which has the set's width.
    #[inline(always)]
    pub fn row<'r>(&'r self, row: u32, room: &'r mut [T]) -> &'r [T] {
        let row = row as usize;
        match (self.view.row(row), self.units.get(row)) {
            (Some(values), None) => return values,
            (Some(values), _) => room.copy_from_slice(values),
            (None, _) => self
                .view
                .copy_rows(row..row + 1, room, Strides::row_major(room.len())),
        }
        if let Some(unit) = self.units.get(row) {
            for value in &mut *room {
                *value = unit.apply(*value);
            }
        }
        room
    }
}
