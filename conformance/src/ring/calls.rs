//! A ring's calls in the short form that the cases use.

use crate::case::{Checked, Stop, expect_eq, expect_list};
use crate::context::{Handle, Namespace};
use crate::steps::brief;
use shredlog_keyring::{
    BackendError, Finality, KeyFailure, KeyName, KeyRing, Mark, SecretKey, WrappedKey,
};
use shredlog_tenancy::{Revision, ScopeId};
use std::fmt::{self, Debug};

/// A data key, and what the ring made of it.
#[derive(Clone)]
pub(super) struct Wrapped {
    pub(super) name: KeyName,
    pub(super) key: SecretKey,
    pub(super) bytes: WrappedKey,
}

/// What came of unwrapping one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Opened {
    TheKey,
    AnotherKey,
    Failed(KeyFailure),
}

pub(super) const MISSING: Opened = Opened::Failed(KeyFailure::Missing);
pub(super) const MISMATCH: Opened = Opened::Failed(KeyFailure::Mismatch);

/// Names that differ from `name` in one part each, and by as little as they can.
pub(super) fn siblings(name: KeyName) -> Vec<KeyName> {
    let scope = |index: usize| {
        let mut bytes = *name.scope.as_bytes();
        bytes[index] ^= 1;
        KeyName { scope: ScopeId::from_bytes(bytes), ..name }
    };
    let revision = |n| KeyName { revision: Revision::new(n).expect("not 0"), ..name };
    let tenant = KeyName { tenant: Namespace::random().id, ..name };
    // Revision 1 is a prefix of 10 in decimal and of 16 in hex, and the low byte of 257.
    let revisions = [2, 10, 16, 257, u32::MAX].map(revision);
    [tenant, scope(0), scope(ScopeId::LEN - 1)].into_iter().chain(revisions).collect()
}

/// Shows a name by the ends of its parts.
struct Short<'a>(&'a KeyName);

impl Debug for Short<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tenant, scope) = (self.0.tenant.to_string(), self.0.scope.to_string());
        let end = &scope[scope.len() - 2..];
        write!(f, "{}…/{}…{end}/{}", &tenant[..4], &scope[..4], self.0.revision)
    }
}

fn shown<'a>(names: impl Iterator<Item = &'a KeyName>) -> String {
    brief(&names.map(Short).collect::<Vec<_>>())
}

impl Handle<dyn KeyRing> {
    /// A name that was never used.
    pub(super) fn new_name(&self) -> KeyName {
        let scope = ScopeId::from_bytes(rand::random());
        KeyName { tenant: self.tenant.id, scope, revision: Revision::FIRST }
    }

    /// Wraps a new data key under each name.
    pub(super) async fn try_wrap(
        &self,
        names: &[KeyName],
    ) -> Result<Vec<Result<Wrapped, KeyFailure>>, BackendError> {
        let keys: Vec<_> = names.iter().map(|&name| (name, SecretKey::random())).collect();
        let call = format!("wrap {}", shown(names.iter()));
        let answers = counted(self.call(call, self.backend.wrap(&keys)).await?, names.len())?;
        let pair =
            |((name, key), answer): (_, Result<_, _>)| Ok(Wrapped { name, key, bytes: answer? });
        Ok(keys.into_iter().zip(answers).map(pair).collect())
    }

    pub(super) async fn wrap(&self, names: &[KeyName]) -> Checked<Vec<Wrapped>> {
        let wrapped: Result<_, _> = self.try_wrap(names).await?.into_iter().collect();
        wrapped.map_err(|failure| Stop::Failed(format!("a key was not wrapped: {failure}")))
    }

    pub(super) async fn wrap_new(&self, count: usize) -> Checked<Vec<Wrapped>> {
        self.wrap(&(0..count).map(|_| self.new_name()).collect::<Vec<_>>()).await
    }

    pub(super) async fn unwrap(&self, keys: &[Wrapped]) -> Result<Vec<Opened>, BackendError> {
        let asked: Vec<_> = keys.iter().map(|it| (it.name, it.bytes.clone())).collect();
        let judge = |(answer, wrapped): (Result<SecretKey, _>, &Wrapped)| match answer {
            Ok(key) if key.expose() == wrapped.key.expose() => Opened::TheKey,
            Ok(_) => Opened::AnotherKey,
            Err(failure) => Opened::Failed(failure),
        };
        let opened = async {
            let answers = counted(self.backend.unwrap(&asked).await?, keys.len())?;
            Ok(answers.into_iter().zip(keys).map(judge).collect())
        };
        self.call(format!("unwrap {}", shown(keys.iter().map(|it| &it.name))), opened).await
    }

    /// Checks that unwrapping gives `wanted` for each of `keys`.
    pub(super) async fn expect_all(&self, what: &str, keys: &[Wrapped], wanted: Opened) -> Checked {
        expect_list(what, &self.unwrap(keys).await?, &vec![wanted; keys.len()])
    }

    pub(super) async fn try_destroy(
        &self,
        names: &[KeyName],
    ) -> Result<Vec<Finality>, BackendError> {
        let call = format!("destroy {}", shown(names.iter()));
        self.call(call, self.backend.destroy(names)).await?.into_iter().collect()
    }

    pub(super) async fn destroy(&self, names: &[KeyName]) -> Checked {
        expect_eq("the number of answers", self.try_destroy(names).await?.len(), names.len())
    }

    pub(super) async fn applied(&self) -> Result<Option<Mark>, BackendError> {
        self.call("applied", self.backend.applied(self.tenant.id)).await
    }

    pub(super) async fn set_applied(&self, mark: Mark) -> Result<(), BackendError> {
        let call = format!("set_applied {}", mark.seq);
        self.call(call, self.backend.set_applied(self.tenant.id, mark)).await
    }
}

fn counted<T>(answers: Vec<T>, asked: usize) -> Result<Vec<T>, BackendError> {
    match answers.len() {
        len if len == asked => Ok(answers),
        len => Err(BackendError::damaged(format!("the ring gave {len} answers for {asked} keys"))),
    }
}
