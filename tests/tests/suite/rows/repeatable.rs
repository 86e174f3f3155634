//! What must not change a result's bits.

use equipment::emulator::Emulator;
use equipment::pairs::{Kind, Points};
use equipment::{Precision, devices, on_every_device};
use fastrand::Rng;
use tuplewise::reductions::{ArgMin, Count, Max, Sum, Var};
use tuplewise::terms::InverseDistance;
use tuplewise::{Bins, Device, Error, Result, Table};

use super::both_ways;
use super::scene::{Scene, scattered};

on_every_device!(
    memory_limits<T>,
    layouts_and_residence<T>,
    other_reductions_in_the_pass<T>,
    counts_and_extremes_are_the_same_everywhere<T>,
);

#[derive(Clone, Copy, Debug)]
enum Work {
    Total,
    PerPoint,
    Gradient,
    Histogram,
}

impl Work {
    const ALL: [Self; 4] = [Self::Total, Self::PerPoint, Self::Gradient, Self::Histogram];

    /// The result as text, which shows every bit.
    fn on<T: Precision>(
        self,
        device: &Device,
        [points, weights]: &[Table<T>; 2],
    ) -> Result<String> {
        let (term, reductions) = (InverseDistance::new(), (Count, Sum, Var, ArgMin));
        let pairs = device.pairs(points).weights(weights);
        let pairs = pairs.periodic(&[1.0]).cutoff(0.3);
        Ok(match self {
            Self::Total => format!("{:?}", pairs.reduce(term, reductions)?),
            Self::PerPoint => format!("{:?}", pairs.per_point().reduce(term, reductions)?),
            Self::Gradient => {
                let gradient = pairs.gradient(term)?;
                let derivatives = gradient.derivatives.into_vec()?.into_iter().map(T::into);
                let derivatives: Vec<f64> = derivatives.collect();
                format!("{:?}", (gradient.sum, gradient.count, derivatives))
            }
            Self::Histogram => {
                let bins = Bins::linear(12, 0.0..=0.3)?;
                let histogram = device.histogram(points, &bins).weights(weights);
                let result = histogram.periodic(&[1.0]).run()?;
                format!("{:?}", (result.counts, result.weights))
            }
        })
    }

    /// The least memory limit that it accepts. Each refusal must name a greater one.
    fn least_memory<T: Precision>(self, device: &Device, tables: &[Table<T>; 2]) -> u64 {
        let mut limit = 0;
        for _ in 0..4 {
            match self.on(&device.clone().with_memory_limit(limit), tables) {
                Ok(_) if limit > 0 => return limit,
                Err(Error::MemoryLimit { needed, .. }) if needed > limit => limit = needed,
                other => panic!("{self:?} within {limit} bytes: {other:?}"),
            }
        }
        panic!("{self:?} keeps asking for more memory");
    }
}

fn points<T: Precision>(count: usize) -> Points<T> {
    let random = &mut Rng::with_seed(1);
    scattered(count, 3, random).weighted(random)
}

fn tables<T: Precision>(points: &Points<T>) -> [Table<'_, T>; 2] {
    [points.table(), points.weights.as_ref().unwrap().into()]
}

/// Panics unless each job gives on all the devices what it gives on the first.
fn assert_alike(devices: &[Device], count: usize) {
    let points = points::<f32>(count);
    for (work, way) in Work::ALL
        .into_iter()
        .flat_map(|work| [(work, 0), (work, 1)])
    {
        let result = |device| work.on(&both_ways(device)[way], &tables(&points)).unwrap();
        let expected = result(&devices[0]);
        for device in &devices[1..] {
            assert!(result(device) == expected, "{work:?}, way {way}");
        }
    }
}

#[test]
fn numbers_of_threads() {
    let devices = [1, 2, 3, 7].map(|threads| Device::cpu().with_threads(threads).unwrap());
    assert_alike(&devices, 5000);
}

#[test]
fn orders_of_blocks_and_warps() {
    assert_alike(
        &[0, 1, 2].map(|seed| Emulator::new(seed).into_device()),
        600,
    );
}

fn memory_limits<T: Precision>(device: &Device) {
    let points = points::<T>(530);
    let tables = &tables(&points);
    for device in &both_ways(device) {
        for work in Work::ALL {
            let least = work.least_memory(device, tables);
            let expected = work.on(device, tables).unwrap();
            for limit in [least, least + 3000, 2 * least] {
                let limited = device.clone().with_memory_limit(limit);
                assert!(work.on(&limited, tables).unwrap() == expected, "{work:?}");
            }
        }
    }
}

#[test]
fn a_gpu_job_keeps_to_its_memory_limit_and_frees_all() {
    let points = points::<f32>(530);
    let tables = &tables(&points);
    for (work, prunes) in Work::ALL
        .into_iter()
        .flat_map(|work| [(work, false), (work, true)])
    {
        let limit = work.least_memory(&devices::emulator().always_saving_pairs(prunes), tables);
        let emulator = Emulator::new(0);
        let memory = emulator.memory();
        let device = emulator.into_device().always_saving_pairs(prunes);
        work.on(&device.with_memory_limit(limit), tables).unwrap();
        assert!((1..=limit).contains(&(memory.peak() as u64)), "{work:?}");
        assert_eq!(memory.in_use(), 0);
    }
}

fn layouts_and_residence<T: Precision>(device: &Device) {
    let points = points::<T>(270);
    let [rows, weights] = tables(&points);
    let by_columns = rows.clone().transposed().into_vec().unwrap();
    let by_columns = Table::from_strides(&by_columns, (270, 3), (1, 270)).unwrap();
    let slices = Table::from_row_slices(points.values.chunks(3)).unwrap();
    let upload = |table: &Table<T>| device.upload(table).unwrap();
    let layouts = [
        [upload(&rows), upload(&weights)],
        [upload(&by_columns), weights.clone()],
        [by_columns, upload(&weights)],
        [slices, weights],
    ];
    for device in &both_ways(device) {
        for work in Work::ALL {
            let expected = work.on(device, &tables(&points)).unwrap();
            for layout in &layouts {
                assert!(work.on(device, layout).unwrap() == expected, "{work:?}");
            }
        }
    }
}

fn other_reductions_in_the_pass<T: Precision>(device: &Device) {
    let scene = Scene::within(points::<T>(300)).periodic(&[1.0]).cutoff(0.3);
    let kind = Kind::InverseDistance;
    for device in &both_ways(device) {
        let pairs = || scene.pairs(device);
        assert_eq!(
            kind.reduce(pairs(), Sum).unwrap(),
            kind.results(pairs()).sum
        );
        let all = kind.results_per_point(pairs());
        let sums = kind.per_point(pairs(), Sum).unwrap();
        assert!(all.iter().map(|results| results.sum).eq(sums));
        let greatest = kind.per_point(pairs(), Max).unwrap();
        let greatest = greatest.into_iter().map(|max| max.map(T::into));
        assert!(all.iter().map(|results| results.max).eq(greatest));
    }
}

fn counts_and_extremes_are_the_same_everywhere<T: Precision>(device: &Device) {
    let portable = devices::cpus().last().unwrap();
    // On a circle, many pairs are within rounding of each extreme, and of the cutoff.
    let angles = (0..300).map(|k| f64::from(k) * std::f64::consts::TAU / 300.0);
    let circle = angles.flat_map(|angle| [angle.cos(), angle.sin(), 0.0]);
    let scene = Scene::within(Points::<T>::new(3, circle)).cutoff(1.0);
    for kind in [Kind::Distance, Kind::InverseDistance, Kind::Gaussian(0.6)] {
        let choices = |device: &Device| {
            let mut all = kind.results_per_point(scene.pairs(device));
            all.push(kind.results(scene.pairs(device)));
            Vec::from_iter(
                all.iter()
                    .map(|results| (results.count, results.extremes())),
            )
        };
        let expected = choices(&portable);
        for device in &both_ways(device) {
            assert_eq!(choices(device), expected, "{kind:?}");
        }
    }
}
