//! A reduction of a number of values that is known only at run time.

use tuplewise_gpu::math::vector::{Four, Vector};
use tuplewise_gpu::ops::reduce::sum::Sum;
use tuplewise_gpu::ops::reduce::{
    Each, Merge, Places, Reduce, Stage, Statistics, Summarise, Together, Values,
};

#[derive(Clone, Copy)]
struct InOrder;

impl<V: Vector> Places<V> for InOrder {
    fn order(self) -> V {
        V::counting(0)
    }

    fn indices(self, lane: usize) -> (u64, u64) {
        (lane as u64, 0)
    }
}

#[test]
fn only_the_values_that_count_are_reduced_and_stored() {
    for count in 0..=5 {
        let reduction = Summarise::of_terms(Statistics::SUM);
        let each = Each::<_, 5> { reduction, count };
        let values = Vec::from_iter((0..count).map(|k| Four::<f32>::counting(10 * k)));
        let batch = Values {
            values: &values,
            kept: None,
            places: InOrder,
        };
        let mut held = each.start::<Together<f32>>();
        each.add::<{ Stage::FAST }, _, _>(&mut held, batch);
        each.end_run(&mut held);
        let partial = each.of_all(&held, |_| 0);

        let mut stored = Vec::new();
        each.map_words(each.merge(partial, partial), |number, word| {
            stored.push((number, Sum::float([word, 0])));
            word
        });
        let twice_the_sums = (0..count).map(|k| (k, 2.0 * f64::from(40 * k + 6)));
        assert_eq!(stored, Vec::from_iter(twice_the_sums));
        assert_eq!(each.words(), count);
    }
}
