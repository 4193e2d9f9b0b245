//! Events as Rust types.
//!
//! Only serde knows where a field lands in the JSON, and it may buffer a value or write it under
//! any name. So each [`Personal`] passes through serde as a [`token`], which is then swapped for
//! its value. Serde's traits carry no context, so that is kept in a thread-local for one call.

pub(crate) mod claims;
mod decode;
mod encode;
mod personal;
mod token;

pub use decode::decode;
pub use encode::encode;
pub use personal::Personal;

use claims::Claims;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::cell::RefCell;
use std::thread::LocalKey;

/// A type that is stored as a JSON record, with a stable name and version. Derive it, so that its
/// [`Personal`] fields get their scopes.
pub trait Event: Serialize + DeserializeOwned {
    /// The name that is stored, in the clear, with each record.
    const TYPE: &'static str;
    /// The version of its schema.
    const VERSION: u16;

    /// Says whose each `Personal` within it is.
    #[doc(hidden)]
    fn claim(&self, _claims: &mut Claims) {}
}

impl<E: Event> Event for Box<E> {
    const TYPE: &'static str = E::TYPE;
    const VERSION: u16 = E::VERSION;

    fn claim(&self, claims: &mut Claims) {
        E::claim(self, claims);
    }
}

/// Runs `work` with `context` in `slot`, and puts back what was there, even after a panic.
fn with_context<C, R>(
    slot: &'static LocalKey<RefCell<Option<C>>>,
    context: C,
    work: impl FnOnce() -> R,
) -> (C, R) {
    struct Restore<C: 'static>(&'static LocalKey<RefCell<Option<C>>>, Option<C>);
    impl<C> Drop for Restore<C> {
        fn drop(&mut self) {
            self.0.set(self.1.take());
        }
    }
    let _restore = Restore(slot, slot.replace(Some(context)));
    let result = work();
    (slot.take().expect("inner calls restore the slot"), result)
}
