//! Without optimisation, each inlined call keeps its own copies of vectors, and one tile's loop can
//! take many megabytes of stack. Threads have two.

/// Runs `work`, on a stack that has room for it if the build may be unoptimised.
#[inline(always)]
pub(super) fn with_room<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(all(debug_assertions, any(target_arch = "x86_64", target_arch = "aarch64")))]
    return on_large_stack(work);
    #[cfg(not(all(debug_assertions, any(target_arch = "x86_64", target_arch = "aarch64"))))]
    work()
}

#[cfg(all(debug_assertions, any(target_arch = "x86_64", target_arch = "aarch64")))]
fn on_large_stack<R>(work: impl FnOnce() -> R) -> R {
    use std::cell::RefCell;

    use corosensei::stack::DefaultStack;

    /// Only the pages that are touched take memory.
    const BYTES: usize = 256 << 20;
    thread_local! {
        static STACK: RefCell<Option<DefaultStack>> = RefCell::new(DefaultStack::new(BYTES).ok());
    }
    // It is borrowed if this call is already on it.
    STACK.with(|stack| match stack.try_borrow_mut().as_deref_mut() {
        Ok(Some(stack)) => corosensei::on_stack(stack, work),
        _ => work(),
    })
}
