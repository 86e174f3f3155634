//! [`Transport`] on MPI's own reductions.

use mpi::collective::SystemOperation;
use mpi::request::StaticScope;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};

use super::{Census, Polling, Ranks, Transport};

impl Ranks for SimpleCommunicator {}

impl Transport for SimpleCommunicator {
    fn place(&self) -> (usize, usize) {
        (self.rank() as usize, self.size() as usize)
    }

    fn place_on_machine(&self) -> (usize, usize) {
        self.split_shared(self.rank()).place()
    }

    fn add_up(&self, values: &mut [u64]) {
        let mine = values.to_vec();
        self.all_reduce_into(&mine[..], values, SystemOperation::sum());
    }

    fn start_census(&self, mine: Census) -> Polling {
        let buffers = Box::into_raw(Box::new([mine; 2]));
        // SAFETY: they are freed only once the request is done with them.
        let [sent, sums] = unsafe { &mut *buffers };
        let sum = SystemOperation::sum();
        let mut request =
            Some(self.immediate_all_reduce_into(StaticScope, &sent[..], &mut sums[..], sum));
        Box::new(move || {
            request = request.take()?.test().err();
            // SAFETY: the request is done with the buffers; and with no request left, this is not reached again.
            request
                .is_none()
                .then(|| unsafe { Box::from_raw(buffers) }[1])
        })
    }
}
