//! The kernels that a GPU has loaded. Each new formula is one more, so those used longest ago make way.

use std::collections::HashMap;
use std::sync::Arc;

use super::driver::{KernelId, LoadOptions};
use super::module::Location;

/// Several times what one of each job needs.
pub const MOST_KERNELS: usize = 256;

pub(super) type Variant = (Location, LoadOptions);

#[derive(Default)]
pub(super) struct Cache {
    /// Each with the time of its last use. A job holds a clone of the kernels that it may yet launch.
    kernels: HashMap<Variant, (Arc<KernelId>, u64)>,
    clock: u64,
}

impl Cache {
    pub fn get(&mut self, variant: &Variant) -> Option<Arc<KernelId>> {
        self.clock += 1;
        let (kernel, used) = self.kernels.get_mut(variant)?;
        *used = self.clock;
        Some(Arc::clone(kernel))
    }

    /// Gives the variant's kernel, and those that are now to be unloaded.
    pub fn insert(&mut self, variant: Variant, id: KernelId) -> (Arc<KernelId>, Vec<KernelId>) {
        if let Some(of_another_thread) = self.get(&variant) {
            return (of_another_thread, vec![id]);
        }
        let (kernel, mut unwanted) = (Arc::new(id), Vec::new());
        self.kernels
            .insert(variant, (Arc::clone(&kernel), self.clock));
        while self.kernels.len() > MOST_KERNELS
            && let Some(oldest) = self.oldest_idle()
        {
            unwanted.extend(self.kernels.remove(&oldest).map(|(id, _)| *id));
        }
        (kernel, unwanted)
    }

    fn oldest_idle(&self) -> Option<Variant> {
        let idle = (self.kernels.iter()).filter(|(_, (kernel, _))| Arc::strong_count(kernel) == 1);
        let (variant, _) = idle.min_by_key(|(_, (_, used))| *used)?;
        Some(variant.clone())
    }
}
