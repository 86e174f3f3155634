//! Makes a [`Lattice`] of the vectors that a user gives. Every step is correctly rounded, so all devices agree.

use core::f64::consts::PI;

use bytemuck::{Pod, Zeroable};

use super::reduce::{self, Combination};
use super::{Face, Lattice, Matrix, Numbering};
use crate::math::triple::Triple;
use crate::math::vector::{Scalar, Vector, power_of_two};

/// The fraction of a vector by which a point may lie outside the cell, and not be wrapped.
pub(super) const OVERHANG: f64 = 1e-9;

/// What a job asks of its lattices.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Demands {
    /// The distance below which pairs count, or 0 if all do.
    pub reach: f64,
    /// The greatest magnitude among the job's coordinates.
    pub largest: f64,
    /// A cell of over so many times a system's largest coordinate is centred on the origin.
    pub roominess: f64,
    pub dimensions: u32,
}

/// Why a cell has no lattice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault(pub u32);

impl Fault {
    pub const NOT_FINITE: Self = Self(1);
    pub const SINGULAR: Self = Self(2);
    pub const OUT_OF_RANGE: Self = Self(3);
}

/// What the host must know of a job's lattices. Each field is not negative, and the greatest of any lattice's.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Survey {
    /// 4 times the number of cells from the first that has a fault on, plus its [`Fault`].
    pub fault: f64,
    /// The images that a search goes through.
    pub images: f64,
    /// Those of one point that can be in reach of another.
    pub images_in_reach: f64,
    /// One over those that surely are, or infinity.
    pub inverse_sure_images: f64,
    /// The greatest count of one vector among them.
    pub largest_count: f64,
    /// The most pairs that a row can have, and those of an average row, or 0 unless all the vectors repeat. They are
    /// with one column, until it is told [how many](Survey::with_columns) there are.
    pub most_in_a_row: f64,
    pub mean_in_a_row: f64,
    /// The bits of an image's [number](Numbering).
    pub image_bits: f64,
    /// A bound on the shift that wraps a point. From [`Survey::TOO_FAR`] on, only a box can.
    pub largest_shift: f64,
    /// 1 unless the cell is right-angled, and 0 if it is.
    pub is_skewed: f64,
    /// 1 if two images of a point can be in reach of another.
    pub has_rivals: f64,
    /// 1 if an offset may [need rescaling](Scalar::needs_rescaling).
    pub needs_rescaling: f64,
}

impl Survey {
    pub const FIELDS: usize = size_of::<Self>() / size_of::<f64>();
    pub const TOO_FAR: f64 = 1e290;

    #[inline(always)]
    pub fn with_columns(self, columns: u32) -> Self {
        Self {
            most_in_a_row: self.most_in_a_row * f64::from(columns),
            mean_in_a_row: self.mean_in_a_row * f64::from(columns),
            ..self
        }
    }
}

#[inline(always)]
fn length(vector: Triple<f64>) -> f64 {
    Vector::sqrt(vector.dot(vector))
}

#[inline(always)]
fn sum(values: Triple<f64>) -> f64 {
    values.reduce(|a, b| a + b)
}

#[inline(always)]
fn product(values: Triple<f64>) -> f64 {
    values.reduce(|a, b| a * b)
}

#[inline(always)]
fn largest(vector: Triple<f64>) -> f64 {
    vector.magnitudes().reduce(f64::greater)
}

/// The greatest power of two that is not above a normal number.
#[inline(always)]
fn power_below(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & f64::INFINITY.to_bits())
}

impl<T: Scalar> Lattice<T> {
    /// The magnitudes of a vector's largest component that leave room for its inverse, and for its multiples.
    pub const MAGNITUDES: (f64, f64) = (
        power_of_two(30 - T::MAX_EXPONENT),
        power_of_two(T::MAX_EXPONENT - 30),
    );

    /// Only the vectors that are `periodic` count.
    #[inline(always)]
    pub fn new(
        vectors: Matrix<f64>,
        periodic: Triple<bool>,
        demands: Demands,
    ) -> Result<(Self, Survey), Fault> {
        let given = vectors.zip(periodic, |it, is| if is { it } else { Triple::zeroed() });
        let sizes = given.map(largest);
        let any = |of: Triple<bool>| of.reduce(|a, b| a | b);
        let is_out_of_range =
            |size: f64| (size != 0.0) & ((size < Self::MAGNITUDES.0) | (size > Self::MAGNITUDES.1));
        if any(given.map(|vector| sum(vector.times(0.0)) != 0.0)) {
            return Err(Fault::NOT_FINITE);
        } else if any(sizes.zip(periodic, |size, is| is & (size == 0.0))) {
            return Err(Fault::SINGULAR);
        } else if any(sizes.map(is_out_of_range)) {
            return Err(Fault::OUT_OF_RANGE);
        }

        let round = |value: f64| T::from_f64(value).widen();
        let diagonal = Triple(given.0.0, given.1.1, given.2.2);
        let across = given.zip(reduce::identity(), |vector, unit| {
            largest(vector.zip(unit, |value, one| value * (1.0 - one)))
        });
        let is_box = (largest(across) == 0.0) & !any(diagonal.map(|side| side < 0.0));
        let mut lattice = Self::zeroed();
        // In the lattice's own units: its lengths, and one over the heights of its cell.
        let (lengths, inverse_heights);
        if is_box {
            lengths = diagonal.map(round);
            inverse_heights = lengths.map(|side| f64::select(side == 0.0, 0.0, 1.0 / side));
            lattice.shifts = reduce::identity();
            lattice.given = lattice.shifts.zip(lengths, Triple::times);
            lattice.duals = lattice.shifts.zip(inverse_heights, Triple::times);
            lattice.frame.vectors = lattice.given.map(|vector| vector.map(T::from_f64));
            let open = |side: f64| T::from_f64(f64::select(side == 0.0, f64::INFINITY, side));
            lattice.frame.sides = lengths.map(open);
            lattice.frame.roomy_below = lengths.map(|side| T::from_f64(side / demands.roominess));
        } else {
            let unit = power_below(largest(sizes));
            if any(sizes.map(|size| (size != 0.0) & (size < unit * power_of_two(-100)))) {
                return Err(Fault::SINGULAR);
            }
            let scaled = given.map(|vector| vector.times(1.0 / unit));
            let reduced = reduce::reduced(scaled).ok_or(Fault::SINGULAR)?;
            let vectors = reduced.map(|Combination { vector, .. }| {
                // What is left of a cosine of 90 degrees could make a square that underflows.
                let least = largest(vector) * power_of_two(-T::MANTISSA_BITS - 8);
                vector.map(|it| f64::select(it.magnitude() < least, 0.0, round(it * unit) / unit))
            });
            lengths = vectors.map(|vector| length(vector) * unit);
            if any(vectors.map(|vector| is_out_of_range(largest(vector) * unit))) {
                return Err(Fault::OUT_OF_RANGE);
            }
            let duals = reduce::duals(vectors);
            inverse_heights = duals.map(|dual| length(dual) / unit);
            let narrowed = |vector: Triple<f64>, unit: f64| vector.times(unit).map(T::from_f64);
            let [a, b, c, d, e, f, g] = reduce::faces(vectors);
            let face = |Combination { vector, counts }| Face {
                vector: narrowed(vector, unit),
                dual: narrowed(reduce::over_square(vector), 1.0 / unit),
                counts: counts.map(T::from_f64),
            };
            lattice.frame.faces = [
                face(a),
                face(b),
                face(c),
                face(d),
                face(e),
                face(f),
                face(g),
            ];
            lattice.shifts = reduced.map(|it| it.counts);
            lattice.given = given;
            lattice.duals = duals.map(|dual| dual.times(1.0 / unit));
            lattice.frame.vectors = vectors.map(|vector| narrowed(vector, unit));
            lattice.frame.roomy_below = (lattice.duals)
                .map(|dual| T::from_f64(1.0 / (sum(dual.magnitudes()) * demands.roominess)));
        }
        lattice.frame.duals = lattice.duals.map(|dual| dual.map(T::from_f64));
        let survey = lattice.meet(demands, (lengths, inverse_heights), is_box);
        Ok((lattice, survey))
    }

    /// Fills in what follows from the job's reach.
    #[inline(always)]
    fn meet(
        &mut self,
        demands: Demands,
        (lengths, inverse_heights): (Triple<f64>, Triple<f64>),
        is_box: bool,
    ) -> Survey {
        let (reach, repeats) = (demands.reach, lengths.map(|length| length > 0.0));
        let is_whole = sum(repeats.map(|is| f64::from(u8::from(is)))) == demands.dimensions.into();
        // A wrapped coordinate is rounded, and so is its product with a dual.
        let vectors = self.frame.vectors.map(|it| it.map(T::widen));
        let open = reduce::identity().map(|unit| {
            sum(unit
                .minus(unit.dots(self.duals).combine(vectors))
                .magnitudes())
        });
        let outside = open.times(f64::select(is_whole | is_box, 0.0, demands.largest));
        let vectors = vectors.map(Triple::magnitudes);
        let extents = outside
            .plus(1.0, vectors.0)
            .plus(1.0, vectors.1)
            .plus(1.0, vectors.2);
        let rounding = power_of_two(4 - T::MANTISSA_BITS);
        let spans = self.duals.zip(inverse_heights, |dual, inverse_height| {
            let slack = dual.magnitudes().dot(extents) * rounding + 1e-6;
            let span = reach * inverse_height * (1.0 + rounding) + slack;
            T::from_f64(f64::select(inverse_height == 0.0, 0.0, span)).widen()
        });
        self.frame.spans = spans.map(T::from_f64);
        // As the frame computes it.
        let most = spans.map(|span| {
            let most = (T::from_f64(span) + T::constant(1.0)).rounded_down();
            f64::select(span == 0.0, 0.0, most.widen())
        });
        let images_in_reach = product(spans.map(|span| (2.0 * span).rounded_down() + 1.0));

        let shortest =
            (lengths.map(|it| f64::select(it == 0.0, f64::INFINITY, it))).reduce(f64::lesser);
        let is_extreme = |vector: Triple<T>| vector.map(T::needs_rescaling).reduce(|a, b| a | b);
        let needs_rescaling = self.frame.vectors.map(is_extreme).reduce(|a, b| a | b)
            | T::from_f64(reach).needs_rescaling();
        self.frame.sure_square = T::from_f64(if (reach > 0.0) & (images_in_reach == 1.0) {
            f64::INFINITY
        } else {
            f64::select(needs_rescaling, 0.0, 0.249 * shortest * shortest)
        });

        let shifts = self.shifts.map(Triple::magnitudes);
        self.numbering = Numbering::new(self.shifts, most.combine(shifts));
        let fractions = (self.duals)
            .map(|dual| (sum(dual.magnitudes()) * demands.largest + 2.0).lesser(Survey::TOO_FAR));
        // The sides of a parallelepiped that fits the ball.
        let fitting = |length: f64| (0.66 * reach / length).rounded_down();
        let sure = lengths.map(|length| f64::select(length == 0.0, 1.0, fitting(length)));
        let ball = match demands.dimensions {
            1 => 2.0,
            2 => PI,
            _ => 4.0 / 3.0 * PI,
        };
        let mean = ball * product(spans.map(|span| f64::select(span == 0.0, 1.0, span)));
        Survey {
            fault: 0.0,
            images: product(most.map(|most| 2.0 * most + 1.0)),
            images_in_reach,
            inverse_sure_images: 1.0 / product(sure),
            largest_count: largest(most),
            most_in_a_row: images_in_reach,
            mean_in_a_row: f64::select(is_whole, mean, 0.0),
            image_bits: self.numbering.all_bits.into(),
            largest_shift: largest(fractions.combine(shifts)),
            is_skewed: f64::from(u8::from(!is_box)),
            has_rivals: f64::from(u8::from(reach > 0.499 * shortest)),
            needs_rescaling: f64::from(u8::from(needs_rescaling)),
        }
    }

    /// The length of its shortest vector, and the volume of its cell as three factors.
    pub fn measures(&self) -> (f64, Triple<f64>) {
        let vectors = self.frame.vectors.map(|vector| vector.map(T::widen));
        let scaled_length = |vector: Triple<f64>| match largest(vector) {
            0.0 => f64::INFINITY,
            size => length(vector.times(1.0 / power_below(size))) * power_below(size),
        };
        let lengths = vectors.map(scaled_length);
        // Each vector's height over those before it.
        let units = vectors.zip(lengths, |vector, length| vector.times(1.0 / length));
        let heights = [
            Triple(Triple::zeroed(), units.1, units.0),
            Triple(units.2, units.1, units.0),
        ];
        let sines = (
            1.0 / length(reduce::duals(heights[0]).1),
            1.0 / length(reduce::duals(heights[1]).0),
        );
        (
            lengths.reduce(f64::lesser),
            Triple(lengths.0, lengths.1 * sines.0, lengths.2 * sines.1),
        )
    }
}

impl Numbering {
    /// For shifts of up to these magnitudes. Its numbers mean nothing if they have over 64 bits, or a field over 30.
    #[inline(always)]
    fn new(shifts: Matrix<f64>, largest: Triple<f64>) -> Self {
        let largest = largest.map(|most| most.lesser(power_of_two(40)) as u64);
        let bits = largest.map(|most| u64::BITS - (2 * most).leading_zeros());
        let lowest = Triple(bits.1 + bits.2, bits.2, 0);
        let packed = |fields: Triple<u64>| {
            let placed = fields.zip(lowest, |field, lowest| field.wrapping_shl(lowest));
            placed.reduce(u64::wrapping_add)
        };
        let all_bits = bits.reduce(|a, b| a + b);
        Self {
            strides: shifts.map(|shift| packed(shift.map(|count| count as i64 as u64))),
            middle: packed(largest),
            bits,
            all_bits: if bits.reduce(u32::max) > 30 {
                u64::BITS
            } else {
                all_bits
            },
        }
    }
}
