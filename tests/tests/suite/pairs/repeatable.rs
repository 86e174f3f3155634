//! What must not change a result's bits.

use equipment::emulator::Emulator;
use equipment::pairs::{Job, Kind, Points};
use equipment::{Precision, devices, on_every_device};
use fastrand::Rng;
use tuplewise::reductions::{ArgMax, Min, Sum, Var};
use tuplewise::{Device, Error};

on_every_device!(
    memory_limits<T>,
    other_reductions_in_the_pass<T>,
    extremes_are_the_same_everywhere<T>,
    threads_that_share_a_device,
);

const KIND: Kind = Kind::InverseDistance;

fn job<T: Precision>(count: usize) -> Job<T> {
    Job::within(Points::random(count, 3, &mut Rng::with_seed(1)))
}

/// The least memory limit that the job accepts.
fn least_memory<T: Precision>(job: &Job<T>, device: &Device) -> u64 {
    let starved = device.clone().with_memory_limit(0);
    match KIND.reduce(job.on(&starved), Sum) {
        Err(Error::MemoryLimit { needed, .. }) => needed,
        other => panic!("{other:?}"),
    }
}

#[test]
fn numbers_of_threads() {
    let job = job::<f32>(3000);
    let expected = KIND.results(job.on(&Device::cpu()));
    for threads in [1, 2, 3, 7] {
        let device = Device::cpu().with_threads(threads).unwrap();
        assert_eq!(KIND.results(job.on(&device)), expected);
    }
}

#[test]
fn orders_of_blocks_and_warps() {
    let job = job::<f32>(500);
    let expected = KIND.results(job.on(&devices::emulator()));
    for seed in 1..5 {
        let device = Emulator::new(seed).into_device();
        assert_eq!(KIND.results(job.on(&device)), expected);
    }
}

fn memory_limits<T: Precision>(device: &Device) {
    let job = job::<T>(700);
    let (expected, least) = (KIND.results(job.on(device)), least_memory(&job, device));
    for extra in [0, 200, 500, 1000, 2000, least] {
        let limited = device.clone().with_memory_limit(least + extra);
        assert_eq!(KIND.results(job.on(&limited)), expected);
    }
    let short = device.clone().with_memory_limit(least - 1);
    let message = KIND.reduce(job.on(&short), Sum).unwrap_err().to_string();
    assert!(
        message.contains(&format!("at least {least} bytes")),
        "{message}"
    );
}

#[test]
fn a_gpu_job_keeps_to_its_memory_limit_and_frees_all() {
    let random = &mut Rng::with_seed(2);
    let job = Job::between(
        Points::<f32>::random(700, 3, random).weighted(random),
        Points::random(501, 3, random),
    );
    for extra in [0, 500, 3000] {
        let emulator = Emulator::new(0);
        let memory = emulator.memory();
        let device = emulator.into_device();
        let limit = least_memory(&job, &device) + extra;
        job.check(&device.with_memory_limit(limit), KIND);
        assert!((1..=limit).contains(&(memory.peak() as u64)));
        assert_eq!(memory.in_use(), 0);
    }
}

fn other_reductions_in_the_pass<T: Precision>(device: &Device) {
    let job = job::<T>(400);
    let all = KIND.results(job.on(device));
    assert_eq!(KIND.reduce(job.on(device), Sum).unwrap(), all.sum);
    assert_eq!(KIND.reduce(job.on(device), Var).unwrap(), all.var);
    assert_eq!(KIND.reduce(job.on(device), ArgMax).unwrap(), all.argmax);
    let (min, no_sum) = KIND
        .reduce(job.on(device), (Some(Min), None::<Sum>))
        .unwrap();
    assert_eq!((min.unwrap().map(T::into), no_sum), (all.min, None));
}

fn extremes_are_the_same_everywhere<T: Precision>(device: &Device) {
    let portable = devices::cpus().last().unwrap();
    let random = &mut Rng::with_seed(3);
    for kind in Kind::ALL {
        for (count, width) in [(2, 3); 30].into_iter().chain([(260, 3), (140, 40)]) {
            let job = Job::within(Points::<T>::random(count, width, random));
            let [here, there] = [device, &portable].map(|device| kind.results(job.on(device)));
            assert_eq!(here.extremes(), there.extremes(), "{kind:?}");
        }
        // On a circle, many pairs are within rounding of each extreme.
        let angles = (0..300).map(|k| f64::from(k) * std::f64::consts::TAU / 300.0);
        let circle = angles.flat_map(|angle| [angle.cos(), angle.sin(), 0.0]);
        let job = Job::within(Points::<T>::new(3, circle));
        let [here, there] = [device, &portable].map(|device| kind.results(job.on(device)));
        assert_eq!(here.extremes(), there.extremes(), "{kind:?}");
    }
}

fn threads_that_share_a_device(device: &Device) {
    let jobs = [150, 201, 260, 333].map(job::<f32>);
    std::thread::scope(|scope| {
        for job in &jobs {
            let expected = KIND.results(job.on(device));
            scope.spawn(move || {
                for _ in 0..5 {
                    assert_eq!(KIND.results(job.on(device)), expected);
                }
            });
        }
    });
}
