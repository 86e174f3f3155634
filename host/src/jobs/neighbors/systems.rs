//! The searches that go by [systems](Flags::SYSTEMS): those of a batch, those with images, and a list of narrow points.

use std::cell::RefCell;
use std::ops::Range;

use bytemuck::Zeroable;
use tuplewise_gpu::arch::constant;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::histogram::Binned;
use tuplewise_gpu::jobs::neighbors::kernels::{SearchSystems, Searching};
use tuplewise_gpu::jobs::neighbors::listing::FIRST_RUN;
use tuplewise_gpu::jobs::neighbors::systems::{FindPairs, Goal, Listing};
use tuplewise_gpu::math::vector::{Four, MOST_LANES, Scalar, Vector};
use tuplewise_gpu::schedule::traversal::{Flags, Variant, WIDEST_PRUNED};

use super::delivery::Delivery;
use super::gathered::{Gathering, Room};
use super::listing::{Format, Kept, Lister};
use super::problem::Problem;
use super::results::{Results, bytes_of_nearest};
use super::{Nearest, Neighbors};
use crate::base::error::require;
use crate::base::progress::Callback;
use crate::base::ranks::Team;
use crate::data::place::Place;
use crate::jobs::distances::measured::PreparedRows;
use crate::jobs::distances::own::Choice;
use crate::jobs::distances::quantity::{KernelUser, Launcher, Quantity, Sweep};
use crate::primitives::traversal::cpu::{Thread, each_task, packets};
use crate::primitives::traversal::gpu::blocks;
use crate::primitives::traversal::{Layout, Plan, Sets};
use crate::runtime::driver::LoadOptions;
use crate::runtime::simd::{InstructionSet, Simd, Vectorised};
use crate::{Device, Error, Result, Table};

/// The instructions for a pair besides its value.
const INSTRUCTIONS: u32 = 20;
/// A GPU meets so many pairs in less time than it takes to start the kernels that sort the points.
const MOST_UNPRUNED_PAIRS: u64 = 200_000_000;
/// With fewer groups of rows a GPU is too idle, and several tasks share each.
const FEWEST_UNSHARED_GROUPS: u64 = 512;
/// Bounds the heaps of a GPU's step.
const MOST_HEAP_BYTES: u64 = 1 << 30;

/// The loops of both searches.
pub(crate) struct Searches;

/// Some rows, with room for the heaps of one packet.
pub(crate) struct Task<T> {
    instruction_set: InstructionSet,
    variant: (Variant, Goal),
    job: FindPairs<T>,
    rows: Range<u32>,
    room: Global<[T; 2]>,
}

impl<T: Simd, F: Binned<T>> Vectorised<T> for (Task<T>, F) {
    type Output = ();

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) {
        let (
            Task {
                variant,
                job,
                rows,
                room,
                ..
            },
            function,
        ) = self;
        for row in packets::<Thread<Four<R>>>(&rows) {
            // SAFETY: only `Sweep::on_cpu` runs it, whose caller guarantees the task.
            unsafe { job.run::<Thread<Four<R>>>(variant, (row, 0), &function, room) };
        }
    }
}

impl Sweep for Searches {
    type Task<'a, T: 'a> = Task<T>;
    type Work<T: Scalar> = Searching<T>;

    unsafe fn on_cpu<T: Simd>(task: Task<T>, function: impl Binned<T>) {
        T::dispatch(task.instruction_set, (task, function))
    }

    fn with_kernel<T: Scalar, F: Binned<T> + 'static, U: KernelUser<Searching<T>, F>>(
        _: bool,
        user: U,
    ) -> U::Output {
        user.of(SearchSystems::<T, F>)
    }
}

/// A search whose rows are prepared.
struct Search<'s, 'a, T> {
    device: &'s Device,
    sets: Sets<'a, T>,
    quantity: Quantity<'s, T, Searches>,
    resident: bool,
}

/// Gives `work` the search. The distance `r` needs no preparation, if it `may_take_r`.
fn prepared<T: Simd, R>(
    (mut job, problem): (Neighbors<T>, Problem<T>),
    (may_take_r, resident): (bool, bool),
    work: impl FnOnce(Search<T>, &mut Callback) -> Result<R>,
) -> Result<R> {
    let (device, choice, term) = (
        job.distances.device,
        &job.distances.metric,
        job.term.as_deref(),
    );
    require!(
        term.is_some() || !matches!(choice, Choice::Term(_)),
        "a search by a term starts from `Device::neighbors`"
    );
    require!(
        Table::common_width(&problem.points, problem.others.as_ref())? != Some(0),
        "a batch and a full list need coordinates, and the points have none"
    );
    let is_r = may_take_r && choice.is_r() && problem.points.width() <= WIDEST_PRUNED as usize;
    let (rows, limited);
    let (device, sets, quantity) = if is_r {
        (device, problem.sets(), Quantity::Distance)
    } else {
        let tables = std::iter::once(&problem.points).chain(&problem.others);
        let tables = tables.chain(problem.attributes.iter().flatten());
        let residents = Vec::from_iter(tables.filter_map(Table::resident));
        let has_kernels = term.is_none_or(|term| term.has_kernels(device));
        rows = PreparedRows::of(
            &job.distances,
            (&Team::default(), &residents),
            has_kernels,
            resident,
        )?;
        limited = (rows.device.clone()).with_memory_limit(device.spare_memory(rows.bytes)?);
        let quantity = Quantity::new(&rows.measurer, choice.metric(), term);
        (&limited, rows.sets(&problem.attributes), quantity)
    };
    let (held, variant) = (
        job.distances.device.memory_limit - device.memory_limit,
        Problem::variant(&sets.0),
    );
    let mut sets = Sets::new(sets, problem.geometry, variant, false)?;
    sets.set_if(true, Flags::SYSTEMS);
    sets.open_uncrossed(device, problem.reads_coordinates)?;
    let search = Search {
        device,
        sets,
        quantity,
        resident,
    };
    work(search, &mut *job.distances.progress).map_err(|error: Error| error.besides(held))
}

impl<'s, T: Simd> Search<'s, '_, T> {
    fn instructions(&self) -> u32 {
        INSTRUCTIONS.saturating_add(self.quantity.measurer().map_or(0, |it| it.instructions))
    }

    fn place(&self) -> Result<Place<'s>> {
        (self.sets).place(
            (self.device, &Team::default()),
            self.instructions(),
            true,
            self.resident,
        )
    }

    fn load(&self, place: Place<'s>, goal: Goal) -> Result<Option<Launcher<'s, Searching<T>>>> {
        let Place::Gpu(gpu) = place else {
            return Ok(None);
        };
        let options = LoadOptions::of([constant::SEARCH_GOAL.set(goal.0)]);
        // SAFETY: prepared rows come with a device that is kept to their back end.
        unsafe {
            self.quantity
                .load((self.device, gpu), self.sets.variant, options)
        }
        .map(Some)
    }

    /// Runs or queues it for these rows. The CPU has a thread for each of the `rooms`, and a GPU takes the first.
    ///
    /// # Safety
    /// As for [`FindPairs::run`], with the layout of these sets. Any kernel was loaded for this goal.
    unsafe fn find(
        &self,
        (kernel, plan): (&Option<Launcher<Searching<T>>>, &Plan),
        (job, goal): (FindPairs<T>, Goal),
        rows: Range<u32>,
        rooms: &mut [Global<[T; 2]>],
    ) -> Result<()> {
        if let Some(kernel) = kernel {
            let blocks = blocks(&rows, plan.rows_in_a_group) * job.tasks.chunks;
            let work = Searching {
                job,
                room: rooms[0],
                first_row: rows.start,
                goal,
            };
            // SAFETY: the caller guarantees the job and the room, and there is a block for each task.
            return unsafe { kernel.launch(blocks, work) };
        }
        let (cpu, variant, quantity) = (&self.device.cpu, self.sets.variant, &self.quantity);
        each_task(cpu, (rows, 1), rooms, |rows, _, &mut room| {
            let instruction_set = cpu.instruction_set;
            let task = Task {
                instruction_set,
                variant: (variant, goal),
                job,
                rows,
                room,
            };
            // SAFETY: the caller guarantees the job, and the room is this thread's.
            unsafe { quantity.on_cpu(task, instruction_set, variant.pairs.attributes) }
        });
        Ok(())
    }

    /// The slots that hold nearly every row's pairs, if the points are spread evenly or nothing is known. Long rows
    /// get none, as they would overflow.
    fn capacity(&self) -> u32 {
        let mean = match self.sets.survey.mean_in_a_row {
            0.0 => f64::from(FIRST_RUN / 4),
            mean => mean,
        };
        if mean > f64::from(2 * FIRST_RUN) {
            return 0;
        }
        let likely = mean + 6.0 * mean.sqrt() + 4.0;
        // Each row's then start a sector of the memory.
        (likely.min(self.sets.most_in_a_row()) as u32).next_multiple_of(4)
    }
}

/// As [`run::nearest`](super::run::nearest). Each row meets every column of its system.
pub(super) fn nearest<T: Simd>(
    job: (Neighbors<T>, Problem<T>),
    k: usize,
    resident: bool,
) -> Result<Nearest<T>> {
    prepared(job, (false, resident), |mut search, progress| {
        let (device, place) = (search.device, search.place()?);
        search.sets.settle(device, place)?;
        let plan = Plan::new(place, &search.sets, search.instructions()).with_one_chunk();
        let (rows, stay, in_a_room) = match place {
            Place::Cpu(_) => (plan.rows as usize, true, MOST_LANES as u64 * k as u64),
            Place::Gpu(_) => (
                plan.rows as usize,
                resident,
                u64::from(plan.rows_in_a_group) * k as u64,
            ),
        };
        let room_bytes = in_a_room * size_of::<[T; 2]>() as u64 + search.quantity.bytes();
        let needed =
            Layout::bytes(place, &search.sets) + bytes_of_nearest::<T>(rows, k, stay) + room_bytes;
        let affordable = plan.most_groups(
            room_bytes,
            device.spare_memory(needed)?.min(MOST_HEAP_BYTES),
        );
        let (room_count, most_groups) = match place {
            Place::Cpu(cpu) => (affordable.min(cpu.threads() as u64), plan.groups().max(1)),
            Place::Gpu(_) => (affordable, affordable),
        };
        let (results, heaps) = (
            Results::allocate(place, rows, k)?,
            place.allocate(room_count * in_a_room)?,
        );
        let mut rooms =
            Vec::from_iter((0..room_count).map(|room| heaps.global().skip(room * in_a_room)));
        let (layout, kernel) = (
            Layout::new(place, &search.sets)?,
            search.load(place, Goal::NEAREST)?,
        );
        let job = FindPairs {
            space: layout.space,
            tasks: plan.tasks,
            listing: Zeroable::zeroed(),
            nearest: results.for_kernels(),
        };
        let all = plan.share(&Team::default(), place, &search.sets)?;
        plan.in_steps((place, &all), (1, most_groups), progress, &mut |_, rows| {
            // SAFETY: the layout is of these sets, there is one chunk, and the heaps have room for a step.
            unsafe { search.find((&kernel, &plan), (job, Goal::NEAREST), rows, &mut rooms)? };
            place.wait()
        })?;
        Ok(results.into_nearest())
    })
}

/// Each pair comes with its shift if it `wants_shifts`, and the search has to tell images apart anyway.
pub(super) fn within<T: Simd>(
    (job, mut problem): (Neighbors<T>, Problem<T>),
    radius: T,
    wants_shifts: bool,
    delivery: Delivery<T>,
) -> Result<()> {
    let (is_half, is_minkowski) = (
        problem.others.is_none() && !job.is_full,
        problem.is_minkowski,
    );
    if is_minkowski {
        problem.geometry.take_lattice();
    }
    prepared(
        (job, problem),
        (true, delivery.is_resident),
        |mut search, progress| {
            let (device, sets) = (search.device, &mut search.sets);
            sets.counts_every_image = is_minkowski && sets.variant.is(Flags::LATTICE);
            sets.keeps_shifts = wants_shifts && sets.counts_every_image;
            match search.quantity.reach(radius) {
                Some(reach) => sets.limit(device, reach)?,
                // It has too many images, and so is refused.
                None if sets.counts_every_image => {
                    sets.limit(device, T::constant(f64::INFINITY))?
                }
                None => {}
            }
            let (place, sets) = (search.place()?, &mut search.sets);
            let is_on_gpu = matches!(place, Place::Gpu(_));
            let pairs = u64::from(sets.row_count()) * u64::from(sets.most_columns());
            if is_on_gpu && sets.variant.is(Flags::PRUNED) && sets.images_in_reach() == 1.0 {
                sets.prune_if(device, WIDEST_PRUNED, pairs > MOST_UNPRUNED_PAIRS);
            }
            let is_pruned = sets.variant.is(Flags::PRUNED);
            sets.set_if(is_half && !is_pruned, Flags::TOTAL);
            sets.settle(device, place)?;
            let is_r = matches!(search.quantity, Quantity::Distance);
            if is_r {
                delivery.expect(sets.sure_pairs() as u64)?;
            }
            let format = format_of(sets)?;

            let (sets, mut plan) = (
                &search.sets,
                Plan::new(place, &search.sets, search.instructions()),
            );
            let is_shared =
                is_on_gpu && plan.groups() < FEWEST_UNSHARED_GROUPS && plan.tasks.chunks > 1;
            if !is_shared {
                plan = plan.with_one_chunk();
            }
            let format = Format {
                capacity: if is_on_gpu { search.capacity() } else { 0 },
                is_shared,
                is_sorted: !is_shared && !is_pruned && !sets.variant.is(Flags::IMAGES),
                takes_roots: is_r,
                offers_rows: !is_on_gpu && is_r && Gathering::<T>::suits(sets.variant),
                ..format
            };
            let goal = Goal::LIST
                .and_if(is_half && is_pruned, Goal::HALF)
                .and_if(format.is_wide, Goal::WIDE)
                .and_if(is_shared, Goal::SHARED)
                .and_if(is_on_gpu && !is_shared && !is_pruned, Goal::HELD)
                .and_if(format.has_shifts, Goal::NUMBERED);
            let kernel = search.load(place, goal)?;
            let (cpu, threads) = (
                &device.cpu,
                if format.offers_rows {
                    device.cpu.threads()
                } else {
                    0
                },
            );
            let rooms = RefCell::new(Vec::from_iter((0..threads).map(|_| Room::default())));
            let find = |space, (listing, kept): (Listing<T>, &Kept), rows| {
                if format.offers_rows {
                    let pass = Gathering {
                        space: &space,
                        variant: sets.variant,
                        listing: &listing,
                        kept,
                        instruction_set: cpu.instruction_set,
                        is_half,
                        is_wide: format.is_wide,
                    };
                    // SAFETY: the lister gives the layout of these sets, and a pass with room for what its rows store.
                    unsafe { pass.run(cpu, rows, &mut rooms.borrow_mut()) };
                    return Ok(());
                }
                let job = FindPairs {
                    space,
                    tasks: plan.tasks,
                    listing: Listing { radius, ..listing },
                    nearest: Zeroable::zeroed(),
                };
                let rooms = &mut vec![Global::NONE; device.cpu.threads()];
                // SAFETY: the lister gives the layout of these sets, and a pass with room for what its rows store.
                unsafe { search.find((&kernel, &plan), (job, goal), rows, rooms) }
            };
            // SAFETY: the goal is that of the format.
            unsafe {
                Lister::new((device, place), sets, plan, format).run(&find, progress, delivery)
            }
        },
    )
}

/// The part of a format that follows from the images, or a refusal of what an entry or a row cannot hold.
fn format_of<T: Simd>(sets: &Sets<T>) -> Result<Format> {
    let is_numbered = sets.keeps_shifts || sets.variant.is(Flags::IMAGES);
    let image_bits = if is_numbered {
        sets.survey.image_bits as u32
    } else {
        0
    };
    let key_bits = image_bits + (u32::BITS - sets.column_count().leading_zeros()).max(1);
    require!(
        key_bits <= u64::BITS,
        "the cell is so skewed that its shifts are too large to order; give a reduced cell"
    );
    require!(
        sets.most_in_a_row() < f64::from(1_u32 << 31),
        "the radius reaches so many images that a point could have 2^31 neighbours"
    );
    if let Some(placed) = sets.placed.as_ref().filter(|_| sets.keeps_shifts) {
        placed.check_shifts()?;
    }
    Ok(Format {
        is_wide: key_bits > 8 * size_of::<T>() as u32,
        image_bits,
        has_shifts: sets.keeps_shifts,
        ..Format::default()
    })
}
