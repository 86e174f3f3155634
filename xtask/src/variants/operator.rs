//! The variants that are assembled of products with vectors, and of backward passes.

use tuplewise::internal::operator_kernels;
use tuplewise::{Float, Formula};
use tuplewise_gpu::jobs::pairs::operator::Shape;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::metric::{self, MetricKind};
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::traversal::tensor::products::Layout;
use tuplewise_gpu::schedule::traversal::{self, Flags};

use super::Variant;

const SOFTMAX: u32 = Shape::EXPONENTIAL | Shape::SHIFTED;

pub fn variants() -> Vec<Variant> {
    let on_tensor_cores = [
        (64, 1, 0),
        (20, 1, 0),
        (64, 16, Shape::DEALT),
        (3, 16, Shape::DEALT),
        (3, 12, Shape::DEALT | SOFTMAX),
        (64, 0, Shape::EXPONENTIAL),
        (64, 1, SOFTMAX),
        (300, 8, Shape::DEALT | SOFTMAX),
    ];
    let on_tensor_cores = on_tensor_cores.map(|(width, vectors, flags)| {
        let (variant, shape) = job(width, vectors, flags, &[]);
        let layout = if width > 8 {
            Layout::new(width, false)
        } else {
            Layout::NARROW
        };
        let mut both = kernels::<f32>((variant, shape, Some(layout)));
        // A narrow job's backward pass takes no tensor cores.
        both.truncate(if layout.is_narrow() { 1 } else { 2 });
        both
    });
    [in_type::<f32>(), in_type::<f64>(), on_tensor_cores.concat()].concat()
}

fn job(width: u32, vectors: u32, flags: u32, geometry: &[Flags]) -> (traversal::Variant, Shape) {
    let mut variant = super::traversal::variant(width, true, Statistics::NONE, geometry);
    variant.pairs.attributes = 2 * (vectors + 1);
    let shape = Shape {
        attributes: 0,
        vectors,
        extras: 1,
        flags: flags
            | if width > 4 {
                Shape::WIDE
            } else {
                Shape::NARROW
            },
    };
    (variant, shape)
}

fn kernels<T: Float>(job: (traversal::Variant, Shape, Option<Layout>)) -> Vec<Variant> {
    let text = if job.1.is(Shape::EXPONENTIAL) {
        "c0_j - r2/k"
    } else {
        "exp(k*r2)"
    };
    let formula = Formula::new(text).expect("it is a formula").set("k", -1.5);
    let kernels = operator_kernels::<T>(job, &formula).expect("the variant is valid");
    kernels.map(Variant::loaded).into()
}

fn in_type<T: Float + Scalar>() -> Vec<Variant> {
    let by_images = [
        Flags::SYSTEMS,
        Flags::LATTICE,
        Flags::IMAGES,
        Flags::LIMITED,
        Flags::PRUNED,
    ];
    let mut variants = Vec::new();
    for (width, vectors, flags, geometry) in [
        (3, 1, 0, &[][..]),
        (3, 16, 0, &[]),
        (3, 0, Shape::EXPONENTIAL, &[]),
        (3, 2, SOFTMAX, &[]),
        (20, 4, 0, &[Flags::PERIODIC]),
        (3, 16, SOFTMAX, &by_images),
    ] {
        let (variant, shape) = job(width, vectors, flags, geometry);
        variants.extend(kernels::<T>((variant, shape, None)));
        if vectors > 1 && (width > 3 || variant.is(Flags::SYSTEMS)) {
            let start = if variant.is(Flags::SYSTEMS) {
                "systems_"
            } else {
                ""
            };
            let measure = metric::Variant::new(MetricKind::MINKOWSKI, width).constants(width <= 8);
            let constants = variant.constants().chain(shape.constants()).chain(measure);
            variants.push(Variant::of(
                &format!("{start}metric_times_{}", T::NAME),
                constants,
            ));
        }
    }
    variants
}
