//! The variants that are assembled of the kernels that count named quantities.

use tuplewise_gpu::arch::constant::{self, Setting};
use tuplewise_gpu::jobs::histogram::Sharing;
use tuplewise_gpu::jobs::histogram::binning::Spacing;
use tuplewise_gpu::jobs::histogram::shape::{Quantity, Shape};
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::traversal::Flags;

use super::Variant;
use super::traversal::variant;

/// A histogram's own constants. Its axes take each kind of spacing in turn, and the third is searched.
pub(super) fn constants(axes: &[Quantity], flags: &[Shape], sharing: Sharing) -> [Setting; 2] {
    let mut shape = (flags.iter()).fold(Shape::NONE, |all, &flag| all.and_if(true, flag));
    let spacings = [Spacing::ROOT, Spacing::LINEAR, Spacing::LOGARITHMIC];
    for ((axis, &quantity), spacing) in (0..).zip(axes).zip(spacings) {
        shape = shape.with_axis(axis, quantity, (spacing, axis == 2));
    }
    [constant::COUNTS_IN_SHARED.set(sharing.0), shape.constant()]
}

pub fn variants() -> Vec<Variant> {
    use Quantity as Of;
    const BULK: [Shape; 4] = [
        Shape::SQUARED,
        Shape::IN_BULK,
        Shape::JUDGES_NODES,
        Shape::COUNTS_NODES,
    ];
    let in_a_survey = [&BULK[..3], &[Shape::MIDPOINT]].concat();
    let few = [&BULK[..], &[Shape::FEW_BINS]].concat();
    let by_kind = [
        Shape::SQUARED,
        Shape::JUDGES_NODES,
        Shape::BY_LEAVES,
        Shape::CUT_OFF,
        Shape::KINDS,
    ];
    let (open, in_a_box) = (Flags::NONE, Flags::PERIODIC);
    let mut variants = Vec::new();
    for (width, weighted, space, own) in [
        (3, false, in_a_box, constants(&[Of::R], &few, Sharing::ALL)),
        (
            3,
            false,
            in_a_box,
            constants(&[Of::R, Of::MU], &by_kind, Sharing::SOME),
        ),
        (
            3,
            false,
            in_a_box,
            constants(&[Of::R_PERP, Of::R_PAR], &BULK, Sharing::ALL),
        ),
        (
            3,
            false,
            open,
            constants(&[Of::R_PERP, Of::R_PAR, Of::MU], &in_a_survey, Sharing::ALL),
        ),
        (
            3,
            true,
            open,
            constants(
                &[Of::CHORD, Of::MU, Of::R],
                &[Shape::MIDPOINT, Shape::KINDS],
                Sharing::SOME,
            ),
        ),
        (
            8,
            true,
            in_a_box,
            constants(&[Of::R], &[Shape::SQUARED], Sharing::NONE),
        ),
        (
            9,
            false,
            open,
            constants(&[Of::R], &BULK[..2], Sharing::ALL),
        ),
    ] {
        let pruned = Flags::NONE.and_if(width <= 8, Flags::PRUNED);
        let job = variant(
            width,
            weighted,
            Statistics::NONE,
            &[space, pruned, Flags::LIMITED, Flags::TOTAL],
        );
        let modules = ["histogram_f32", "histogram_f64"];
        variants.extend(modules.map(|module| Variant::of(module, job.constants().chain(own))));
    }
    variants
}
