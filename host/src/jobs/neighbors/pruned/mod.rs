//! The search for the Minkowski family among narrow or clumped points, whose cost follows the pairs that are near.

pub(crate) mod cpu;
mod forecast;
pub(crate) mod gpu;
mod sample;

use tuplewise_gpu::jobs::neighbors::nearest::FindNearest;
use tuplewise_gpu::jobs::neighbors::search::{Search, WIDEST_SEARCHED};
use tuplewise_gpu::jobs::neighbors::systems::Listing;
use tuplewise_gpu::jobs::neighbors::within::FindWithin;
use tuplewise_gpu::ops::metric::MetricKind;
use tuplewise_gpu::schedule::traversal::kernels::rows_in_a_block;
use tuplewise_gpu::schedule::traversal::{Flags, Variant, WIDEST_PRUNED};

use super::Nearest;
use super::delivery::Delivery;
use super::listing::{Format, Kept, Lister};
use super::problem::Problem;
use super::results::Results;
use crate::base::progress::Callback;
use crate::base::ranks::Team;
use crate::data::place::Place;
use crate::primitives::traversal::{Layout, Plan, Sets};
use crate::runtime::simd::Simd;
use crate::{Device, Result};
use cpu::ROWS_IN_A_SEARCH;

/// Below this `p`, a distance's rounding error can pass the margin that the tree leaves.
const LEAST_POWER: f64 = 0.1;
/// The instructions for a pair besides its distance.
const INSTRUCTIONS: u32 = 20;
/// Bounds the lists of a GPU's step.
const MOST_LIST_BYTES: u64 = 1 << 30;

/// What a search is for.
#[derive(Clone, Copy)]
pub(super) enum Wanted<T> {
    Nearest(usize),
    Within(T),
}

pub(super) struct Pruned<'a, T> {
    device: &'a Device,
    sets: Sets<'a, T>,
    kind: MetricKind,
    power: T,
}

impl<'a, T: Simd> Pruned<'a, T> {
    /// `None` if the job is better done otherwise. Its coordinates are finite.
    pub fn of(problem: &Problem<'a, T>, wanted: Wanted<T>, resident: bool) -> Result<Option<Self>> {
        let Problem {
            device,
            kind,
            power,
            ..
        } = *problem;
        if !problem.is_minkowski || (kind == MetricKind::MINKOWSKI && power.widen() < LEAST_POWER) {
            return Ok(None);
        }
        let (sets, geometry) = (problem.sets(), problem.geometry.clone());
        let variant = Problem::variant(&sets.0);
        let (mut sets, width) = (Sets::new(sets, geometry, variant, false)?, variant.width);
        let is_batched = sets.variant.is(Flags::BATCHED);
        match is_batched {
            true => sets.prune_if(device, WIDEST_PRUNED, true),
            false => sets.prune_if_worth_it(device, WIDEST_SEARCHED),
        }
        if !sets.variant.is(Flags::PRUNED) {
            return Ok(None);
        }
        sets.open_uncrossed(device, false)?;
        let mut pruned = Self {
            device,
            sets,
            kind,
            power,
        };
        let is_narrow = width <= WIDEST_PRUNED;
        if is_batched || device.always_prunes_wide_points || device.always_saves_pairs.is_some() {
            return Ok((is_narrow || device.always_prunes_wide_points).then_some(pruned));
        }
        let place = pruned.place(resident)?;
        if is_narrow {
            return Ok((!pruned.has_few_rows(place, wanted)).then_some(pruned));
        }
        let needed = match wanted {
            // With lists for fewer rows than fill a card, it would be slower than forecast.
            Wanted::Nearest(k) => {
                let lists = pruned.plan(place).fewest_groups() * pruned.list_entries(place, k);
                pruned.least_bytes_for_nearest(place, k, resident)
                    + lists * size_of::<[T; 2]>() as u64
            }
            Wanted::Within(_) => Format::default().least_bytes(place, &pruned.sets, 0),
        };
        let is_best = needed <= device.memory_limit && pruned.forecast(place, wanted)?;
        Ok(is_best.then_some(pruned))
    }

    fn variant(&self) -> (Variant, MetricKind) {
        (self.sets.variant, self.kind)
    }

    fn place(&self, resident: bool) -> Result<Place<'a>> {
        let alone = (self.device, &Team::default());
        self.sets.place(alone, INSTRUCTIONS, true, resident)
    }

    fn plan(&self, place: Place) -> Plan {
        let plan = Plan::new(place, &self.sets, INSTRUCTIONS).with_one_chunk();
        match place {
            // A wide row can meet many columns, so a step may be as short as will fill the card.
            Place::Gpu(_) if self.sets.variant.pairs.width > WIDEST_PRUNED => {
                plan.with_shorter_steps()
            }
            _ => plan,
        }
    }

    /// In the lists of a CPU's thread, or of a group of rows on a GPU.
    fn list_entries(&self, place: Place, k: usize) -> u64 {
        let by_systems = self.sets.variant.is(Flags::SYSTEMS);
        u64::from(match place {
            Place::Cpu(_) => ROWS_IN_A_SEARCH * k as u32,
            Place::Gpu(_) => rows_in_a_block::<T>(by_systems) * gpu::room::<T>(k as u32),
        })
    }

    fn least_bytes_for_nearest(&self, place: Place, k: usize, resident: bool) -> u64 {
        let copies = if resident || matches!(place, Place::Cpu(_)) {
            1
        } else {
            2
        };
        let results = copies * u64::from(self.sets.row_count()) * k as u64;
        Layout::bytes(place, &self.sets)
            + results * (size_of::<u64>() + size_of::<T>()) as u64
            + self.list_entries(place, k) * size_of::<[T; 2]>() as u64
    }

    /// As [`run::nearest`](super::run::nearest).
    pub fn nearest(
        mut self,
        k: usize,
        resident: bool,
        progress: &mut Callback,
    ) -> Result<Nearest<T>> {
        let is_batched = self.sets.variant.is(Flags::BATCHED);
        assert!(k > 0 && (is_batched || k <= self.sets.column_count() as usize));
        let place = self.place(resident)?;
        self.sets.settle(self.device, place)?;
        let plan = self.plan(place);
        let entries = self.list_entries(place, k);
        let spare = (self.device).spare_memory(self.least_bytes_for_nearest(place, k, resident))?;
        let list_bytes = entries * size_of::<[T; 2]>() as u64;
        let affordable = plan.most_groups(list_bytes, spare.min(MOST_LIST_BYTES));
        let (list_count, most_groups) = match place {
            Place::Cpu(cpu) => (affordable.min(cpu.threads() as u64), plan.groups()),
            Place::Gpu(_) => (affordable, affordable),
        };

        let results = Results::allocate(place, plan.rows as usize, k)?;
        let (layout, lists) = (
            Layout::new(place, &self.sets)?,
            place.allocate::<[T; 2]>(list_count * entries)?,
        );
        let job = FindNearest {
            search: Search {
                space: layout.space,
                power: self.power,
            },
            results: results.for_kernels(),
        };
        let all = plan.share(&Team::default(), place, &self.sets)?;
        plan.in_steps(
            (place, &all),
            (1, most_groups),
            progress,
            // SAFETY: the layout is for this variant, `k` is in range as asserted, and the arrays have room.
            &mut |_, rows| unsafe {
                match place {
                    Place::Cpu(cpu) => {
                        let mut heaps: Vec<_> = (0..list_count)
                            .map(|number| lists.global().skip(number * entries))
                            .collect();
                        cpu::nearest(cpu, self.variant(), job, rows, &mut heaps);
                    }
                    Place::Gpu(gpu) => {
                        gpu::nearest(gpu, self.variant(), job, rows, lists.global())?
                    }
                }
                place.wait()
            },
        )?;
        Ok(results.into_nearest())
    }

    /// The job has no batch and no lattice.
    pub fn within(
        mut self,
        (radius, is_full): (T, bool),
        progress: &mut Callback,
        delivery: Delivery<T>,
    ) -> Result<()> {
        assert!(!self.sets.variant.is(Flags::SYSTEMS));
        self.sets.radius = Some(radius);
        let place = self.place(delivery.is_resident)?;
        let lister = Lister::new(
            (self.device, place),
            &self.sets,
            self.plan(place),
            Format::default(),
        );
        let find = |space, (listing, _): (Listing<T>, &Kept), rows| {
            let job = FindWithin {
                search: Search {
                    space,
                    power: self.power,
                },
                radius,
                first_index: listing.first_index,
                end_index: listing.end_index,
                by_row: if listing.starts.is_none() {
                    listing.counts
                } else {
                    listing.starts
                },
                found: listing.found.cast(),
                is_full,
            };
            // SAFETY: the lister gives the layout of these sets, and a pass with room for what its rows store.
            unsafe {
                match place {
                    Place::Cpu(cpu) => cpu::within(cpu, self.variant(), job, rows),
                    Place::Gpu(gpu) => gpu::within(gpu, self.variant(), job, rows)?,
                }
            }
            Ok(())
        };
        // SAFETY: the search does each pass as its listing says, with entries of `T` and no slots.
        unsafe { lister.run(&find, progress, delivery) }
    }
}
