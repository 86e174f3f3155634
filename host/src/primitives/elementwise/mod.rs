//! Work on each cell of a table of floats, which is done wherever the table is.

pub(crate) mod cpu;
pub(crate) mod gpu;

use tuplewise_gpu::math::vector::Scalar;

use crate::base::error::require;
use crate::base::float::{HasNative, precompile};
use crate::data::findings::Findings;
use crate::runtime::simd::Simd;
use crate::{Device, Error, Float, IntoTable, Result, Table};

/// To survey so few, one copy is quicker than a kernel and the two copies around it.
const MOST_BYTES_TO_FETCH: u64 = 8 << 10;

impl Device {
    /// `base + factor * step`, cell by cell: the step of an integrator or a descent.
    ///
    /// The tables have one shape, and any layouts. `factor` is rounded to `T`, and each cell takes one
    /// fused multiply-add, so all devices give the same bits. The result lies row by row. If either
    /// table is on a GPU it is computed there and stays there, and otherwise on the host.
    ///
    /// ```
    /// use tuplewise::Device;
    ///
    /// let device = Device::auto();
    /// let positions = device.upload(&[[0.0, 0.0], [3.0, 4.0]])?;
    /// let velocities = [[2.0, 0.0], [0.0, -2.0]];
    /// let moved = device.add_scaled(&positions, 0.5, &velocities)?;
    /// assert_eq!(moved.into_vec()?, [1.0, 0.0, 3.0, 3.0]);
    /// # Ok::<(), tuplewise::Error>(())
    /// ```
    pub fn add_scaled<'a, 'b, T: Float>(
        &self,
        base: impl IntoTable<'a, T>,
        factor: f64,
        step: impl IntoTable<'b, T>,
    ) -> Result<Table<'static, T>> {
        let base = base.into().with_nan_for_missing()?;
        add_scaled::<T>(self, &base, factor, &step.into().with_nan_for_missing()?)
    }

    /// Refuses a NaN or an infinity. `what` names the table in the plural, as "points".
    pub(crate) fn check_finite<T: Simd>(&self, table: &Table<T>, what: &str) -> Result<()> {
        let Some(place) = self.survey(table)?.first_not_finite else {
            return Ok(());
        };
        let width = table.width() as u64;
        let (row, number) = (place / width, place % width);
        // Not "column": a file's columns may be other than the table's.
        Err(Error::invalid(format!(
            "the {what} must be finite, and value {number} of row {row} is NaN or infinite"
        )))
    }

    pub(crate) fn survey<T: Simd>(&self, table: &Table<T>) -> Result<Findings> {
        match (self.gpu_for(table.resident(), false)?, table.resident()) {
            _ if table.bytes() == 0 => Ok(Findings::default()),
            (Some(gpu), Some(resident)) => {
                if let Some(&findings) = resident.findings.get() {
                    return Ok(findings);
                }
                let findings = match table.bytes() {
                    ..=MOST_BYTES_TO_FETCH => cpu::survey(&self.cpu, &resident.download::<T>()?),
                    _ => gpu::survey::<T>(gpu, resident)?,
                };
                if findings.first_not_finite.is_none() {
                    _ = resident.findings.set(findings);
                }
                Ok(findings)
            }
            _ => Ok(cpu::survey(&self.cpu, table.on_host())),
        }
    }

    /// Every cell times 2 to a whole `power`, where the table is. It is a copy unless that is 0.
    pub(crate) fn shifted<'a, T: Simd>(
        &self,
        table: Table<'a, T>,
        power: f64,
    ) -> Result<Table<'a, T>> {
        Ok(
            match (self.gpu_for(table.resident(), false)?, table.resident()) {
                _ if power == 0.0 || table.bytes() == 0 => table,
                (Some(gpu), Some(resident)) => {
                    gpu::shifted::<T>(gpu, resident, power)?.into_table()
                }
                _ => cpu::shifted(&self.cpu, table.on_host().clone(), power)?.into_table(),
            },
        )
    }
}

#[inline(never)]
pub(crate) fn add_scaled<H: HasNative>(
    device: &Device,
    base: &Table<H::Native>,
    factor: f64,
    step: &Table<H::Native>,
) -> Result<Table<'static, H::Native>> {
    require!(
        base.shape() == step.shape(),
        "the base has {} rows of width {}, and the step has {} rows of width {}",
        base.rows(),
        base.width(),
        step.rows(),
        step.width()
    );
    let rounded = H::Native::from_f64(factor);
    require!(
        Into::<f64>::into(rounded).is_finite() || !factor.is_finite(),
        "the factor is {factor:e}, which {} cannot hold",
        H::Native::NAME
    );
    let residents = || base.resident().into_iter().chain(step.resident());
    match (device.gpu_for(residents(), false)?, residents().count()) {
        (Some(gpu), count @ 1..) => {
            // The result, and a copy of a table that is on the host.
            device.spare_memory(base.bytes().saturating_mul(3 - count as u64))?;
            let (base, step) = (gpu.resident(base)?, gpu.resident(step)?);
            Ok(gpu::add_scaled(gpu, &base, rounded, &step)?.into_table())
        }
        _ => {
            device.spare_memory(base.bytes())?;
            let (base, step) = (base.on_host(), step.on_host());
            Ok(cpu::add_scaled(&device.cpu, base, rounded, step)?.into_table())
        }
    }
}

precompile!(add_scaled);
