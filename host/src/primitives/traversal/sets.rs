//! A job's sets of points, and which of their pairs count.

use tuplewise_gpu::math::curve::ANY_AXES;
use tuplewise_gpu::math::lattice::{MOST_DIMENSIONS, Survey};
use tuplewise_gpu::schedule::pairs;
use tuplewise_gpu::schedule::traversal::{Flags, MOST_POINTS, Systems, Variant, WIDEST_PRUNED};

use super::systems::Placed;
use crate::base::error::require;
use crate::base::ranks::Team;
use crate::data::place::Place;
use crate::primitives::geometry::Geometry;
use crate::primitives::periodic::wrapping;
use crate::primitives::points::Set;
use crate::runtime::simd::Simd;
use crate::{Device, Result, Table};

/// With fewer rows, or columns, sorting the columns takes longer than it saves.
const FEWEST_PRUNED: (usize, usize) = (64, 512);
/// What a row is taken to meet in a pruned job, for the choice of a back end.
const COLUMNS_NEAR_A_ROW: f64 = 2000.0;
/// Each takes a packet some time, whatever it holds.
const MOST_IMAGES: u32 = 1 << 27;
/// Along one vector, each way. Images are counted in the points' type.
const LARGEST_COUNT: u32 = 1 << 22;
/// A day's work for the fastest GPU.
const MOST_PAIRS_OF_IMAGES: f64 = 1e17;

pub(crate) struct Sets<'a, T> {
    pub rows: Set<'a, T>,
    /// `None` within one set.
    pub others: Option<Set<'a, T>>,
    pub geometry: Geometry<T>,
    /// Of a job that is [limited](Flags::LIMITED).
    pub radius: Option<T>,
    pub variant: Variant,
    /// Those that a curve through wide points may start with.
    pub first_axes: u32,
    /// Whether a limited job counts each image in reach, and not the nearest alone.
    pub counts_every_image: bool,
    /// Whether it is to [keep the shifts](Placed::wrap) of the points that it wraps.
    pub keeps_shifts: bool,
    /// Of the first lattice, and of them all once it has [settled](Sets::settle).
    pub survey: Survey,
    /// As [`wrapping`] gives it.
    wrapping: (f64, f64),
    pub placed: Option<Placed<T>>,
    /// What settling has taken.
    pub(super) settled_bytes: u64,
}

impl<'a, T: Simd> Sets<'a, T> {
    /// It is not yet limited, or pruned.
    pub fn new(
        (rows, others): (Set<'a, T>, Option<Set<'a, T>>),
        geometry: Geometry<T>,
        pairs: pairs::Variant,
        is_total: bool,
    ) -> Result<Self> {
        for count in std::iter::once(&rows)
            .chain(&others)
            .map(|set| set.points.rows())
        {
            require!(
                count <= MOST_POINTS as usize,
                "this job takes up to {MOST_POINTS} points in a set, and there are {count}"
            );
        }
        let (has_lattice, has_batch) = (geometry.vectors.is_some(), geometry.batches.is_some());
        let flags = Flags::NONE
            .and_if(others.is_none(), Flags::ONE_SET)
            .and_if(is_total, Flags::TOTAL)
            .and_if(geometry.sides.is_some(), Flags::PERIODIC)
            .and_if(has_lattice, Flags::LATTICE)
            .and_if(has_batch, Flags::BATCHED)
            .and_if(has_lattice || has_batch, Flags::SYSTEMS);
        Ok(Self {
            rows,
            others,
            geometry,
            radius: None,
            first_axes: ANY_AXES,
            variant: Variant { pairs, flags },
            counts_every_image: false,
            keeps_shifts: false,
            survey: Survey::default(),
            wrapping: (0.0, 1.0),
            placed: None,
            settled_bytes: 0,
        })
    }

    pub fn set_if(&mut self, condition: bool, flags: Flags) {
        self.variant.flags = self.variant.flags.and_if(condition, flags);
    }

    /// Refuses coordinates that are not finite, as no distance within a limit would show them.
    pub fn check_finite(&self, device: &Device) -> Result<()> {
        let Some(others) = &self.others else {
            return device.check_finite(&self.rows.points, "points");
        };
        device.check_finite(&self.rows.points, "points of the first set")?;
        device.check_finite(&others.points, "points of the second set")
    }

    /// Decides how the points are to be wrapped. See [`wrapping`].
    pub fn open_uncrossed(&mut self, device: &Device, reads_coordinates: bool) -> Result<()> {
        if self.geometry.is_periodic() {
            self.wrapping = wrapping(device, self.all().map(|set| &set.points), reads_coordinates)?;
        }
        if let Some(sides) = &mut self.geometry.sides {
            sides.open_uncrossed(self.wrapping);
        }
        Ok(())
    }

    /// Leaves out the pairs from this distance up. The coordinates are finite.
    pub fn limit(&mut self, device: &Device, radius: T) -> Result<()> {
        self.radius = Some(radius);
        self.set_if(true, Flags::LIMITED);
        self.prune_if_worth_it(device, WIDEST_PRUNED);
        if let Some((_, survey)) = self.geometry.first_lattice(self.reach(), self.wrapping)? {
            self.survey = survey;
        }
        self.check_images()
    }

    /// For a limited job whose rows are likely to meet few columns, which small packets prune best.
    pub fn go_by_systems_if_narrow(&mut self) {
        let is_narrow = self.variant.pairs.width <= MOST_DIMENSIONS;
        let is_pruned = self.variant.is(Flags::PRUNED) && !self.variant.is(Flags::PERIODIC);
        self.set_if(is_narrow && is_pruned, Flags::SYSTEMS);
    }

    /// Up to the `widest` points, which the curve can order. Its coordinates are finite.
    pub fn prune_if_worth_it(&mut self, device: &Device, widest: u32) {
        let (rows, columns) = (self.row_count() as usize, self.most_columns() as usize);
        self.prune_if(
            device,
            widest,
            rows >= FEWEST_PRUNED.0 && columns >= FEWEST_PRUNED.1,
        );
    }

    pub fn prune_if(&mut self, device: &Device, widest: u32, is_worth_it: bool) {
        let can = self.column_count() > 0 && (1..=widest).contains(&self.variant.pairs.width);
        let prunes = can && device.always_saves_pairs.unwrap_or(is_worth_it);
        self.variant.flags =
            (self.variant.flags.without(Flags::PRUNED)).and_if(prunes, Flags::PRUNED);
    }

    /// As [`Demands::reach`](tuplewise_gpu::math::lattice::Demands::reach).
    fn reach(&self) -> f64 {
        let radius = self.radius.filter(|_| self.variant.is(Flags::LIMITED));
        radius.map_or(0.0, T::widen)
    }

    /// The most images of a column that a row can have a pair with.
    pub fn images_in_reach(&self) -> f64 {
        match self.counts_every_image {
            true => self.survey.images_in_reach.max(1.0),
            false => 1.0,
        }
    }

    /// The most pairs that a row can have. The job has [settled](Sets::settle).
    pub fn most_in_a_row(&self) -> f64 {
        match self.counts_every_image {
            true => self.survey.most_in_a_row,
            false => self.most_columns().into(),
        }
    }

    /// The pairs that images surely make, by the Euclidean distance.
    pub fn sure_pairs(&self) -> f64 {
        let images = (1.0 / self.survey.inverse_sure_images).round();
        match self.images_in_reach() > 1.0 {
            true => self.pairs() * images,
            false => 0.0,
        }
    }

    /// Those of each system, each by one image.
    fn pairs(&self) -> f64 {
        let (rows, columns) = (f64::from(self.row_count()), f64::from(self.column_count()));
        match &self.geometry.batches {
            Some(it) => (0..it.systems).map(|system| it.pairs(system) as f64).sum(),
            None if self.others.is_some() => rows * columns,
            None => rows * (rows - 1.0) / 2.0,
        }
    }

    fn check_images(&self) -> Result<()> {
        let (images, pairs) = (self.survey.images, self.sure_pairs());
        require!(
            !self.counts_every_image || images <= MOST_IMAGES.into(),
            "a distance of {:?} reaches {images:.1e} images of the cell, and the limit is 2^{}: are both in the same unit?",
            self.reach(),
            MOST_IMAGES.ilog2()
        );
        require!(
            !self.counts_every_image || self.survey.largest_count <= LARGEST_COUNT.into(),
            "a distance of {:?} reaches over 2^{} cells along one vector: are both in the same unit?",
            self.reach(),
            LARGEST_COUNT.ilog2()
        );
        require!(
            pairs <= MOST_PAIRS_OF_IMAGES,
            "a distance of {:?} reaches so many images that there are over {pairs:.0e} pairs",
            self.reach()
        );
        Ok(())
    }

    /// Puts any systems where the job runs, wraps the points into their cells, and completes the variant.
    pub fn settle(&mut self, device: &Device, place: Place) -> Result<()> {
        if !self.variant.is(Flags::SYSTEMS) {
            return Ok(());
        }
        // Wrapping ordinary numbers by ordinary vectors leaves no difference too small to square.
        let sides = self.geometry.sides.iter().flat_map(|sides| &sides.0);
        let mut is_plain = sides
            .filter(|side| side.widen().is_finite())
            .all(|side| !side.needs_rescaling());
        for set in self.all() {
            is_plain &= !device.survey(&set.points)?.needs_rescaling::<T>();
        }
        let has_lattice = self.variant.is(Flags::LATTICE);
        if !has_lattice && !self.variant.is(Flags::BATCHED) {
            self.set_if(is_plain, Flags::PLAIN);
            return Ok(());
        }
        let of_set = |set: &Set<T>| {
            let shifts = 16 * u64::from(self.keeps_shifts) * set.points.rows() as u64;
            place.bytes_to_fetch(&set.points)
                + u64::from(has_lattice) * (set.points.bytes() + shifts)
        };
        let points = self.all().map(|set| set.points.rows() as u64).sum();
        self.settled_bytes =
            Placed::bytes(&self.geometry, points) + self.all().map(of_set).sum::<u64>();
        device.spare_memory(self.settled_bytes)?;

        for set in std::iter::once(&mut self.rows).chain(&mut self.others) {
            set.points = place.fetch(&set.points)?;
        }
        let sets = (
            &self.rows.points,
            self.others.as_ref().map(|set| &set.points),
        );
        let mut placed = Placed::new(place, &self.geometry, sets, (self.reach(), self.wrapping))?;
        if has_lattice {
            self.survey = placed.survey;
            self.check_images()?;
            let sets = std::iter::once(&mut self.rows).chain(&mut self.others);
            for (set, are_others) in sets.zip([false, true]) {
                set.points = placed.wrap(place, (&set.points, are_others), self.keeps_shifts)?;
            }
            // Where each pair has one image in reach, and all pairs are met anyway, it is quicker to find that one.
            let may = self.counts_every_image || self.survey.has_rivals == 0.0;
            let pays = self.variant.is(Flags::PRUNED) || self.survey.images_in_reach > 1.0;
            let by_images = self.variant.is(Flags::LIMITED) && may && pays;
            self.set_if(by_images, Flags::IMAGES);
            self.set_if(!by_images && self.survey.is_skewed != 0.0, Flags::SKEWED);
        }
        self.set_if(is_plain && self.survey.needs_rescaling == 0.0, Flags::PLAIN);
        self.placed = Some(placed);
        Ok(())
    }

    /// The job has [settled](Sets::settle).
    pub fn systems(&self) -> Systems<T> {
        assert!(
            self.placed.is_some()
                || (self.geometry.vectors.is_none() && self.geometry.batches.is_none())
        );
        self.placed.as_ref().map_or(Systems::NONE, |it| it.systems)
    }

    pub fn row_count(&self) -> u32 {
        self.rows.points.rows() as u32
    }

    /// Without rows no column is needed, and their width may be unknown.
    pub fn column_count(&self) -> u32 {
        match &self.others {
            Some(others) if self.row_count() > 0 => others.points.rows() as u32,
            _ => self.row_count(),
        }
    }

    /// Those of any one system.
    pub fn most_columns(&self) -> u32 {
        let largest = self
            .geometry
            .batches
            .as_ref()
            .map(|it| it.columns().largest);
        self.column_count().min(largest.unwrap_or(u32::MAX))
    }

    /// Roughly the instructions that a row and a column take, given those of the function for one pair.
    pub fn cost_of_a_pair(&self, instructions: u32) -> f64 {
        let in_an_axis = if self.geometry.is_periodic() {
            4.0
        } else {
            2.0
        };
        let once = in_an_axis * f64::from(self.variant.pairs.width) + 4.0 + f64::from(instructions);
        once * self.images_in_reach()
    }

    /// Where the job runs. An automatic device takes a GPU only if it `may`, and then always if the result
    /// is to stay `resident`.
    pub fn place<'d>(
        &self,
        (device, team): (&'d Device, &Team),
        instructions: u32,
        may: bool,
        resident: bool,
    ) -> Result<Place<'d>> {
        let mut columns = f64::from(self.most_columns());
        if self.variant.is(Flags::PRUNED) && self.variant.pairs.width <= WIDEST_PRUNED {
            // A large radius makes it far more. The geometric mean is not far wrong either way.
            columns = columns.min((COLUMNS_NEAR_A_ROW * columns).sqrt());
        }
        let cost = f64::from(self.row_count()) * columns * self.cost_of_a_pair(instructions);
        let residents = self.all().flat_map(Set::tables).filter_map(Table::resident);
        let gpu = device.gpu_for(
            residents,
            (device.repays_a_gpu::<T>(cost, team)? || resident) && may,
        )?;
        Ok(gpu.map_or(Place::Cpu(&device.cpu), Place::Gpu))
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Set<'a, T>> {
        std::iter::once(&self.rows).chain(&self.others)
    }
}
