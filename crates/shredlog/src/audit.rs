//! Checkpoints, proofs, evidence for an auditor, the drill and the doctor.

pub use shredlog_audit::{
    Audit, Auditor, Check, Checkpoint, Checkup, ConsistencyProof, Contradiction, DrillReport,
    Evidence, Finding, InclusionProof, Proof, ProvenRecord, Tally, Trouble, Verdict,
};

use crate::adapter::Backend;
use crate::keys::KeyStatus;
use crate::location::Location;
use crate::open::open_backend;
use crate::{Blobs, Builder, CacheLimits, Error, Keyless, Shredlog, Tenant, TenantName};
use shredlog_audit::{Depth, Doctor, Holds, issue_checkpoint, write_evidence};
use shredlog_scopes::{Deployment, open_journal};
use std::path::Path;

/// Auditing.
impl Tenant {
    /// Signs the feed as it is now. Keep the result apart from the data.
    ///
    /// Its cost grows with what was appended since the last one. It refuses a broken chain among
    /// those records, and data that is not reconciled.
    pub async fn checkpoint(&self) -> Result<Checkpoint, Error> {
        issue_checkpoint(&self.scopes, Depth::New).await
    }

    /// Like [`checkpoint`](Self::checkpoint), after verifying every record.
    pub async fn full_checkpoint(&self) -> Result<Checkpoint, Error> {
        issue_checkpoint(&self.scopes, Depth::All).await
    }

    /// Verifies against checkpoints, and makes proofs.
    pub fn auditor(&self) -> Auditor {
        Auditor::new(self.scopes.journal().clone(), self.public_key())
    }

    /// Fills a new folder with a checkpoint, the ledger, the receipts and the public key.
    pub async fn write_evidence(&self, folder: impl AsRef<Path>) -> Result<Evidence, Error> {
        write_evidence(&self.scopes, folder.as_ref()).await
    }
}

impl Keyless {
    /// Verifies against checkpoints, and makes proofs. It goes by the public key that the data names,
    /// unless it is told to be [`trusting`](Auditor::trusting) another.
    pub async fn auditor(&self, tenant: &str) -> Result<Auditor, Error> {
        let (journal, key) = open_journal(self.0.clone(), &TenantName::new(tenant)?).await?;
        Ok(Auditor::new(journal, key))
    }
}

impl Shredlog {
    /// Opens everything that a tenant has stored, with keys fresh from the rings, and sorts it into
    /// readable, erased and findings. It fails only if it cannot look, as in an outage.
    pub async fn drill(&self, tenant: &str) -> Result<DrillReport, Error> {
        let warm = self.tenant(tenant).await?.scopes;
        let keys = self.deployment.keys().clone().with_cache(CacheLimits::default());
        let cold = Deployment::open(self.deployment.store().clone(), keys, warm.settings().clone());
        let scopes = cold.await?.open_tenant(warm.tenant_name()).await?;
        shredlog_audit::drill(&scopes, &Blobs::new(&scopes, self.objects.clone())).await
    }
}

impl Builder {
    /// Checks `log`, which was opened from these locations, and every tenant's erasures. It makes and
    /// destroys a throwaway key of `tenant` in each ring, and writes no data.
    pub async fn doctor(&self, log: &Shredlog, tenant: &str) -> Result<Checkup, Error> {
        let (scopes, mut doctor) = (log.tenant(tenant).await?.scopes, Doctor::default());
        doctor.check_rings(&scopes).await?;
        for (what, given, holds) in [
            ("the data", &self.data, Holds::Ciphertext),
            ("the objects", &self.objects, Holds::Ciphertext),
            ("the archive", &self.archive, Holds::Ciphertext),
            ("the keys", &self.keys, Holds::Keys),
            ("the root key", &self.root, Holds::Keys),
        ] {
            match given.as_ref().map(|given| given.locate(&self.adapters)).transpose()? {
                None => {}
                Some(Location::Path(path)) => doctor.check_path(what, path, holds),
                Some(location) => match open_backend(&location, false).await? {
                    Some(Backend::Store(store)) => doctor.check_store(what, &*store).await?,
                    _ => doctor.cannot_tell_durability(what),
                },
            }
        }
        doctor.check_archive(&scopes).await?;
        doctor.check_erasures(&scopes).await?;
        for (name, _) in log.deployment.tenants().await? {
            if name != *scopes.tenant_name() {
                let other = log.deployment.open_tenant(&name).await;
                doctor.check_other_tenant(name.as_str(), other).await;
            }
        }
        match log.key_status().await {
            Ok(status) => check_rotation(&mut doctor, &status),
            // Another tenant that does not open must not hide what was found in this one.
            Err(error) => {
                let detail = format!("the state of the keys cannot be read: {error}");
                doctor.advise("rotation", Verdict::Finding, detail, "Check every tenant.");
            }
        }
        Ok(doctor.finish())
    }
}

fn check_rotation(doctor: &mut Doctor, status: &KeyStatus) {
    let rotate = "Run `shredlog keys rotate --backup FILE`.";
    let (detail, remedy) = match (status, status.oldest_not_final) {
        (KeyStatus { moving_to: Some(_), .. }, _) => {
            ("a move of the keys is unfinished".into(), "Run `shredlog keys move` again.")
        }
        (KeyStatus { retiring: Some(_), .. }, _) => ("a rotation is unfinished".into(), rotate),
        (KeyStatus { erasures_need_rotation: true, not_final, .. }, Some(since)) => (
            format!("erasures that only a rotation makes final: {not_final}, since {since:.0}"),
            rotate,
        ),
        _ => return doctor.note("rotation", Verdict::Ok, "no erasure waits for a rotation"),
    };
    doctor.advise("rotation", Verdict::Finding, detail, remedy);
}
