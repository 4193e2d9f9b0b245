//! How derived code says whose each [`Personal`] is, before the event is serialised.

use crate::json::Node;
use crate::marks::scope_named;
use crate::{Error, Event, Personal};
use serde::Serialize;
use shredlog_tenancy::{Kind, Scope};
use std::any::type_name;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ptr;

/// Tells one `Personal` of a borrowed event from every other. One within another can have the same
/// address, but not the same type.
pub(super) type Identity = (usize, &'static str);

pub(super) fn identity<T>(personal: &Personal<T>) -> Identity {
    (ptr::from_ref(personal).addr(), type_name::<T>())
}

/// The owners of an event's `Personal` values.
#[derive(Debug, Default)]
pub struct Claims(pub(super) Vec<Claim>);

#[derive(Debug)]
pub(super) struct Claim {
    pub(super) personal: Identity,
    /// The field and its owner, as the source code spells them.
    pub(super) names: (&'static str, &'static str),
    /// An error here counts only if the value is not null.
    pub(super) scope: Result<Option<Scope>, Error>,
    pub(super) is_written: bool,
}

impl Claims {
    /// Gives each `Personal` in `field` to the scope of this `kind` that `name` finds for it.
    pub fn add<P: Personals>(
        &mut self,
        field: &P,
        names @ (field_name, owner): (&'static str, &'static str),
        kind: &str,
        name: impl Fn(&P::Value) -> Option<Vec<u8>>,
    ) {
        let scope_of = |personal: &Personal<P::Value>| {
            let value = personal.get().ok_or(Error::ErasedValue { field: field_name })?;
            let json = name(value).ok_or(Error::Encode { event: owner })?;
            let kind = Kind::new(kind).map_err(|why| Error::BadOwner { owner: owner.into(), why });
            scope_named(&kind?, Node::root(&json)?.0.text(owner)?.as_deref(), owner)
        };
        field.each(&mut |it| {
            self.0.push(Claim {
                personal: identity(it),
                names,
                scope: scope_of(it),
                is_written: false,
            });
        });
    }
}

/// An owner is read from its JSON, as a path would read it.
pub fn name_of<T: Serialize + ?Sized>(owner: &T) -> Option<Vec<u8>> {
    serde_json::to_vec(owner).ok()
}

/// A `Personal`, or a collection of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has an owner, but could not be read once that owner is erased",
    label = "write `Personal<{Self}>`",
    note = "an Option, Box, Vec, VecDeque, array, HashMap or BTreeMap of Personal values works too"
)]
pub trait Personals {
    /// What each one holds.
    type Value;
    /// Visits each one.
    fn each(&self, visit: &mut dyn FnMut(&Personal<Self::Value>));
}

impl<T> Personals for Personal<T> {
    type Value = T;

    fn each(&self, visit: &mut dyn FnMut(&Self)) {
        visit(self);
    }
}

impl<P: Personals> Personals for Box<P> {
    type Value = P::Value;

    fn each(&self, visit: &mut dyn FnMut(&Personal<P::Value>)) {
        P::each(self, visit);
    }
}

/// An event, or a collection of them.
pub trait Events {
    /// Collects the claims of each one.
    fn claim_all(&self, claims: &mut Claims);
}

impl<E: Event> Events for E {
    fn claim_all(&self, claims: &mut Claims) {
        self.claim(claims);
    }
}

impl<E: Events> Events for Personal<E> {
    fn claim_all(&self, claims: &mut Claims) {
        self.get().into_iter().for_each(|inner| inner.claim_all(claims));
    }
}

macro_rules! collections {
    ($([$($generics:tt)*] $collection:ty => $items:ident;)*) => {$(
        impl<T: Personals, $($generics)*> Personals for $collection {
            type Value = T::Value;

            fn each(&self, visit: &mut dyn FnMut(&Personal<T::Value>)) {
                self.$items().for_each(|item| item.each(visit));
            }
        }

        impl<T: Events, $($generics)*> Events for $collection {
            fn claim_all(&self, claims: &mut Claims) {
                self.$items().for_each(|item| item.claim_all(claims));
            }
        }
    )*};
}

collections! {
    [] Option<T> => iter;
    [] Vec<T> => iter;
    [] VecDeque<T> => iter;
    [const N: usize] [T; N] => iter;
    [K] BTreeMap<K, T> => values;
    [K, S] HashMap<K, T, S> => values;
}

/// Lets derived code call `(&Probe(field)).descend(claims)` on a field of any type. Method lookup
/// finds [`HoldsEvents`] first if it applies, and [`HoldsNoEvent`] otherwise.
#[derive(Debug)]
pub struct Probe<'a, T>(pub &'a T);

/// See [`Probe`].
pub trait HoldsEvents {
    /// Collects the claims of the events in the field.
    fn descend(&self, claims: &mut Claims);
}

impl<T: Events> HoldsEvents for Probe<'_, T> {
    fn descend(&self, claims: &mut Claims) {
        self.0.claim_all(claims);
    }
}

/// See [`Probe`].
pub trait HoldsNoEvent {
    /// Claims nothing, so a `Personal` hidden in the field refuses the write.
    fn descend(&self, _claims: &mut Claims) {}
}

impl<T> HoldsNoEvent for &Probe<'_, T> {}
