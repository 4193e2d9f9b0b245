use crate::call::{Call, Failure, not_attempted};
use crate::config::{ConfigError, VaultConfig};
use crate::kv::Kv;
use crate::reply::Reply;
use crate::session::Session;
use crate::{VaultRegister, VaultRing, VaultSecrets};
use futures_util::{StreamExt, stream};
use shredlog_keyring::BackendError;
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

/// How many items of one batch are in flight at once.
pub(crate) const BATCH_WIDTH: usize = 16;

/// A client of one Vault. Clones share its connections and its token.
#[derive(Clone)]
pub struct Vault(Arc<Shared>);

struct Shared {
    config: VaultConfig,
    session: Session,
    kv_checked: AtomicBool,
}

impl Vault {
    /// Checks the settings and loads the certificates. It connects and logs in at the first call.
    pub fn new(config: VaultConfig) -> Result<Self, ConfigError> {
        config.check()?;
        let session = Session::new(&config)?;
        Ok(Self(Arc::new(Shared { config, session, kv_checked: AtomicBool::new(false) })))
    }

    /// The key ring in the transit engine.
    pub fn ring(&self) -> VaultRing {
        VaultRing::new(self.clone())
    }

    /// The register in the KV engine.
    pub fn register(&self) -> VaultRegister {
        VaultRegister::new(self.clone())
    }

    /// A resolver for the secrets under `folder` of the KV engine.
    pub fn secrets(&self, folder: impl Into<String>) -> VaultSecrets {
        VaultSecrets { vault: self.clone(), folder: folder.into() }
    }

    pub(crate) fn kv(&self) -> Kv<'_> {
        Kv { vault: self, mount: &self.0.config.kv, checked: &self.0.kv_checked }
    }

    pub(crate) fn transit_mount(&self) -> &str {
        &self.0.config.transit
    }

    pub(crate) async fn send(&self, call: Call) -> Result<Reply, Failure> {
        self.0.session.send(call).await
    }

    pub(crate) fn disconnect(&self) {
        self.0.session.disconnect();
    }
}

impl fmt::Debug for Vault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Vault").field(&self.0.config).finish()
    }
}

/// Does `work` on each item, a few at a time, and answers in order.
///
/// After a general failure the remaining items fail untried, so that a large batch does not wait
/// out the time limit once for each.
pub(crate) async fn each<'a, I, T, F>(
    items: &'a [I],
    work: impl Fn(&'a I) -> F,
) -> Vec<Result<T, BackendError>>
where
    F: Future<Output = Result<T, Failure>>,
{
    let (work, outage) = (&work, &OnceLock::<BackendError>::new());
    let answer = |index: usize| async move {
        if let Some(error) = outage.get() {
            return Err(error.clone());
        }
        work(&items[index]).await.map_err(|failure| {
            if let Failure::General(error) = &failure {
                outage.get_or_init(|| not_attempted(error.clone()));
            }
            failure.into()
        })
    };
    stream::iter(0..items.len()).map(answer).buffered(BATCH_WIDTH).collect().await
}
