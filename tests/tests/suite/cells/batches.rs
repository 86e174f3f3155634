//! What a batch is made from, and that no system in it sees another.

use equipment::{Precision, on_every_device};
use tuplewise::reductions::{ArgMin, Count, Min};
use tuplewise::terms::Distance;
use tuplewise::{Batch, Bins, Cell, Device};

use super::both_ways;
use super::input::Input;
use super::law::EUCLIDEAN;
use super::nearest::{Neighbor, neighbors};
use super::samples::Samples;
use super::scene::Scene;
use super::within::List;

on_every_device!(
    labels_in_any_order,
    more_cells_add_empty_systems,
    each_system_is_as_if_alone<T>,
);

fn labels_in_any_order(device: &Device) {
    let sizes = Batch::from_sizes([2, 0, 3]).unwrap();
    assert_eq!([0, 1, 2].map(|system| sizes.rows(system).len()), [2, 0, 3]);
    let labelled = device.batch(&[0_i64, 0, 2, 2, 2]).unwrap();
    assert_eq!(labelled.len(), 3);
    assert!((0..3).all(|system| labelled.rows(system) == sizes.rows(system)));
    assert!(device.batch(&[0_i64; 0]).unwrap().is_empty());

    // Past a block of threads, and with no system 1.
    let labels = [vec![3_i64; 700], vec![0], vec![4; 1400], vec![2; 2]].concat();
    let resident = device.upload(&labels).unwrap();
    for batch in [device.batch(&labels), device.batch(&resident)] {
        let batch = batch.unwrap();
        assert!(batch.len() == 5 && batch.rows(1).is_empty());
        let rows = [3, 0, 4, 2].map(|system| batch.rows(system));
        assert_eq!(rows, [0..700, 700..701, 701..2101, 2101..2103]);
    }
}

fn more_cells_add_empty_systems(device: &Device) {
    let (rings, batch) = (
        Cell::new(&[1.0, 2.0, 3.0], 1).unwrap(),
        device.batch(&[1_i64, 0]).unwrap(),
    );
    assert_eq!(rings.count(), 3);
    let job = device
        .pairs(&[0.5_f32, 0.5])
        .cell(&rings)
        .batch(&batch)
        .cutoff(4.5);
    assert_eq!(job.per_system().reduce(Distance, Count).unwrap(), [4, 2, 0]);
}

const K: usize = 3;

/// The count, the minimum, and its pair.
type Extremes = (u64, Option<f64>, Option<(usize, usize)>);

/// The results that must repeat to the bit.
struct Exact {
    list: List,
    nearest: Vec<Neighbor>,
    extremes: Vec<Extremes>,
    counts: Vec<u64>,
}

impl Exact {
    /// Without a batch, a search for more neighbours than there are is left out.
    fn new<T: Precision>(scene: &Scene, device: &Device) -> Self {
        let input = Input::<T>::new(scene, EUCLIDEAN);
        let search = || input.neighbors(device).shifts().vectors();
        let has_enough = scene.is_batch || scene.count(scene.second_set()) > K;
        let pairs = input.pairs(device, Some(scene.reach)).per_system();
        let extremes = pairs
            .reduce(Distance, (Count, Min, ArgMin))
            .unwrap()
            .into_iter();
        let bins = Bins::linear(50, 0.0..=scene.reach).unwrap();
        Self {
            list: List::of(search().within(scene.reach).unwrap()),
            nearest: match has_enough {
                true => neighbors(search().nearest(K).unwrap()),
                false => Vec::new(),
            },
            extremes: extremes.map(|it| (it.0, it.1.map(T::into), it.2)).collect(),
            counts: input
                .histogram(device, &bins)
                .every_image()
                .run()
                .unwrap()
                .counts,
        }
    }

    /// Of a batch, given the results of each system alone.
    fn check(&self, scene: &Scene, each: &[Self]) {
        let (mut list, mut counts) = (List::default(), vec![0; self.counts.len()]);
        for &system in &scene.orders[0] {
            let (alone, what) = (&each[system], (scene.name, system));
            let [row, column] = [0, scene.second_set()].map(|set| scene.rows(set, system).start);
            list.pairs
                .extend(alone.list.pairs.iter().map(|[i, j]| [i + row, j + column]));
            list.distances.extend(&alone.list.distances);
            list.shifts.extend(&alone.list.shifts);
            list.vectors.extend(&alone.list.vectors);
            for (total, count) in counts.iter_mut().zip(&alone.counts) {
                *total += count;
            }
            for (got, own) in self.nearest[row * K..].iter().zip(&alone.nearest) {
                let index = own.index + column;
                assert_eq!(
                    *got,
                    Neighbor {
                        index,
                        ..own.clone()
                    },
                    "{what:?}"
                );
            }
            let (count, min, argmin) = alone.extremes[0];
            let argmin = argmin.map(|(i, j)| (i + row, j + column));
            assert_eq!(self.extremes[system], (count, min, argmin), "{what:?}");
        }
        assert!(self.list == list, "{}", scene.name);
        assert_eq!(self.counts, counts, "{}", scene.name);
    }
}

/// Each system's own results come from the CPU, as all devices agree on these.
fn each_system_is_as_if_alone<T: Precision>(device: &Device) {
    for scene in Samples::new::<T>(1).batches() {
        let alone = |system| Exact::new::<T>(&scene.alone(system), &Device::cpu());
        let each = Vec::from_iter((0..scene.systems.len()).map(alone));
        for device in &both_ways(device) {
            Exact::new::<T>(&scene, device).check(&scene, &each);
        }
    }
}
