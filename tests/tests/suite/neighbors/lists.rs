//! Lists of pairs that are ordered on the device, and may stay there.

use equipment::distances::{Rows, bits};
use equipment::emulator::Emulator;
use equipment::{Precision, gpu_test, on_every_device};
use fastrand::Rng;
use tuplewise::{Device, Error, Metric};

use super::{MINKOWSKI_FAMILY, Search, each_search};

on_every_device!(
    a_resident_list_is_the_same<T>,
    rows_of_every_length<T>,
    rows_far_from_a_boxs_faces<T>,
    large_copies_arrive_whole,
);

#[test]
fn the_kernels_that_order_are_intact() {
    crate::ptx::assert_intact(
        include_str!("../../../../host/ptx/listing.ptx"),
        &[
            ("order_f32", 2),
            ("order_f32_wide", 2),
            ("order_f64", 2),
            ("tally", 0),
        ],
    );
}

/// The limits leave a search room for few pairs, so the result is joined from several blocks.
fn a_resident_list_is_the_same<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    let points = Rows::<T>::from_fn(200, 2, |_, _| random.f64());
    let search = Search::new(&points, None, Metric::Euclidean);
    let (all, backend) = (
        search.brute_force(),
        device.upload(points.table()).unwrap().backend(),
    );
    for radius in [1e-9, 0.1, 0.6] {
        let (pairs, distances) = all.within(T::rounded(radius));
        let just_enough = 2 * (pairs.len() * (16 + size_of::<T>())) as u64;
        for limit in [u64::MAX, just_enough.max(100_000)] {
            for device in each_search(&device.clone().with_memory_limit(limit), search.metric) {
                let found = search.job(&device).within_resident(radius).unwrap();
                let (i_j, values) = (&found.pairs, &found.distances);
                assert_eq!((i_j.backend(), values.backend()), (backend, backend));
                assert_eq!((i_j.rows(), i_j.width()), (pairs.len(), 2));
                assert_eq!((values.rows(), values.width()), (pairs.len(), 1));
                let found = found.download().unwrap();
                assert!(found.pairs == pairs && bits(&found.distances) == bits(&distances));
                assert!(search.job(&device).within(radius).unwrap() == found);
            }
        }
        if just_enough > 100_000 {
            let device = device.clone().with_memory_limit(just_enough - 1);
            for device in each_search(&device, search.metric) {
                let error = search.job(&device).within_resident(radius).unwrap_err();
                assert!(matches!(error, Error::ResultTooLarge { .. }), "{error}");
            }
        }
    }
}

#[test]
fn a_resident_list_keeps_to_the_limit() {
    let points = Rows::<f32>::from_fn(200, 1, |row, _| row as f64);
    let limit = 2 * 20 * (200 * 199 / 2);
    for prunes in [false, true] {
        let emulator = Emulator::new(0);
        let memory = emulator.memory();
        let device = emulator.into_device().always_saving_pairs(prunes);
        let device = device.with_memory_limit(limit);
        let job = device.neighbors(points.table(), Metric::Euclidean);
        let found = job.within_resident(f64::INFINITY).unwrap();
        assert!(memory.peak() as u64 <= limit && memory.in_use() as u64 == limit / 2);
        drop(found);
        assert_eq!(memory.in_use(), 0);
    }
}

#[test]
fn a_list_on_the_host_is_not_copied() {
    let (cpu, points) = (Device::cpu(), [0.0_f32, 1.0, 3.0]);
    let job = cpu.neighbors(&points, Metric::Euclidean);
    let found = job.within_resident(5.0).unwrap();
    let address = found.distances.as_slice().unwrap().as_ptr();
    assert_eq!(found.download().unwrap().distances.as_ptr(), address);
}

/// Each row is at a clump or at none. The clumps' sizes lie around those at which a GPU's sort takes another pass.
fn rows_of_every_length<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let sizes = [1, 2, 127, 128, 129, 255, 256, 257, 600];
    let mut clumps = Vec::from_iter((0..sizes.len()).flat_map(|clump| vec![clump; sizes[clump]]));
    random.shuffle(&mut clumps);
    // Every other clump is a heap of equal points.
    let others = Rows::<T>::from_fn(clumps.len(), 2, |row, _| {
        10.0 * clumps[row] as f64 + (clumps[row] % 2) as f64 * random.f64()
    });
    let mut places = Vec::from_iter((0..sizes.len()).chain([8, 0, 4]).chain([20; 40]));
    random.shuffle(&mut places);
    let points = Rows::<T>::from_fn(places.len(), 2, |row, _| 10.0 * places[row] as f64);
    Search::new(&points, Some(&others), Metric::Euclidean).check(device, &[], &[2.0]);
}

/// Most packets leave the box out. On the lattice, many points lie at just the radius from a face.
fn rows_far_from_a_boxs_faces<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    let mut sites = Vec::from_iter(0..320);
    random.shuffle(&mut sites);
    let lattice = Rows::<T>::from_fn(320, 1, |row, _| f64::from(sites[row]) / 64.0);
    let cloud = Rows::<T>::from_fn(400, 2, |_, axis| [5.0, 0.5][axis] * (random.f64() - 0.5));
    let device = device.clone().always_saving_pairs(true);
    for metric in &MINKOWSKI_FAMILY[..5] {
        for (points, sides) in [(&lattice, &[5.0][..]), (&cloud, &[5.0, f64::INFINITY])] {
            let search = Search::new(points, None, *metric).periodic(sides);
            let (pairs, distances) = search.brute_force().within(0.25);
            let found = search.job(&device).within(0.25).unwrap();
            assert!(found.pairs == pairs, "{metric} in {sides:?}");
            assert!(bits(&found.distances) == bits(&distances));
        }
    }
}

/// The later of them pass through pinned memory.
fn large_copies_arrive_whole(device: &Device) {
    let values = Vec::from_iter(0..(9 << 18) + 3_u32);
    for _ in 0..5 {
        assert!(device.upload(&values).unwrap().into_vec().unwrap() == values);
    }
}

gpu_test! {
    /// A fluid with a clump and a heap in it.
    fn the_gpus_list_is_the_cpus() {
        let random = &mut Rng::with_seed(4);
        let points = Rows::<f32>::from_fn(300_001, 3, |row, _| match row % 100 {
            0 => 71.5 + random.f64(),
            1 => 30.0,
            _ => 72.0 * random.f64(),
        });
        let gpu = equipment::devices::gpu();
        let devices = [gpu.clone(), gpu.with_memory_limit(800 << 20), Device::cpu()];
        let [whole, in_blocks, on_cpu] = devices.map(|device| {
            let job = device.neighbors(points.table(), Metric::Euclidean).periodic(&[72.0]);
            job.within_resident(2.5).unwrap().download().unwrap()
        });
        assert!(whole == on_cpu && in_blocks == on_cpu);
    }
}
