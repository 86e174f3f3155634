//! Threads that stand in for MPI's ranks, so that jobs can be spread on every device and with no MPI.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use tuplewise::Ranks;
use tuplewise::internal::{Census, Polling, Transport};

/// For each collective call so far, how many ranks have made it, and their sums.
type Calls = Arc<Mutex<Vec<(usize, Vec<u64>)>>>;

struct Rank {
    place: (usize, usize),
    calls: Calls,
    made: Cell<usize>,
}

/// What `work` gives on each of so many ranks, which it is told the number of.
pub fn on_ranks<R: Send>(size: usize, work: impl Fn(&dyn Ranks, usize) -> R + Sync) -> Vec<R> {
    let (calls, work) = (&Calls::default(), &work);
    thread::scope(|scope| {
        let start = |rank| {
            scope.spawn(move || {
                let (calls, made) = (Arc::clone(calls), Cell::new(0));
                work(
                    &Rank {
                        place: (rank, size),
                        calls,
                        made,
                    },
                    rank,
                )
            })
        };
        let threads = Vec::from_iter((0..size).map(start));
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

impl Rank {
    /// The function gives the sums once all have called, and panics where MPI would hang or fail.
    fn start(&self, mine: &[u64]) -> impl Fn() -> Option<Vec<u64>> + use<> {
        let (number, size) = (self.made.replace(self.made.get() + 1), self.place.1);
        let mut calls = self.calls.lock().unwrap();
        if calls.len() == number {
            calls.push((0, vec![0; mine.len()]));
        }
        let (callers, sums) = &mut calls[number];
        assert_eq!(sums.len(), mine.len(), "the ranks are in different calls");
        sums.iter_mut()
            .zip(mine)
            .for_each(|(sum, value)| *sum = sum.strict_add(*value));
        *callers += 1;
        let (calls, started) = (Arc::clone(&self.calls), Instant::now());
        move || {
            assert!(
                started.elapsed() < Duration::from_secs(600),
                "a rank never came"
            );
            let (callers, sums) = &calls.lock().unwrap()[number];
            (*callers == size).then(|| sums.clone())
        }
    }
}

impl Ranks for Rank {}

impl Transport for Rank {
    fn place(&self) -> (usize, usize) {
        self.place
    }

    fn place_on_machine(&self) -> (usize, usize) {
        self.place
    }

    fn add_up(&self, values: &mut [u64]) {
        let poll = self.start(values);
        loop {
            match poll() {
                Some(sums) => return values.copy_from_slice(&sums),
                None => thread::sleep(Duration::from_micros(50)),
            }
        }
    }

    fn start_census(&self, mine: Census) -> Polling {
        let poll = self.start(&mine);
        Box::new(move || poll().map(|sums| sums.try_into().unwrap()))
    }
}
