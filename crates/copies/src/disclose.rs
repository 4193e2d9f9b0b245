//! Giving a scope's data to someone, on the record.

use crate::Exported;
use crate::export::write_files;
use crate::files::Folder;
use crate::package::{self, Draft};
use shredlog_blob::Blobs;
use shredlog_scopes::{Actor, Disclosure, DisclosureId, Error, Reason, Scopes};
use shredlog_tenancy::Scope;
use std::path::Path;

/// A disclosure of what an [export](crate::export) holds. It is recorded before anything is written, so
/// a failure can leave a record with no package, and never a package with no record.
#[derive(Clone, Debug)]
#[must_use = "nothing is disclosed until `to_folder` or `to_sealed_file`"]
pub struct Disclose {
    scopes: Scopes,
    blobs: Blobs,
    scope: Scope,
    recipient: String,
    why: Result<Reason, Error>,
}

impl Disclose {
    /// The recipient, the actor and the reason are kept for good, so none may name the person.
    pub fn new(
        (scopes, blobs): (&Scopes, &Blobs),
        scope: &Scope,
        recipient: &str,
        actor: Actor,
        reason: &str,
    ) -> Self {
        let (scopes, blobs, scope) = (scopes.clone(), blobs.clone(), scope.clone());
        Self { scopes, blobs, scope, recipient: recipient.into(), why: Reason::new(actor, reason) }
    }

    /// Writes readable files to a new folder. **No erasure reaches them.**
    pub async fn to_folder(&self, path: impl AsRef<Path>) -> Result<(Disclosure, Exported), Error> {
        let mut folder = Folder::new(path.as_ref())?;
        let (disclosure, root) = self.record(false).await?;
        let exported =
            write_files(&self.scopes, &self.blobs, (&self.scope, root), &mut folder).await?;
        folder.finish().await.map(|()| (disclosure, exported))
    }

    /// Writes a new file that opens only with this tenant's keys, and only until the scope is erased.
    pub async fn to_sealed_file(
        &self,
        path: impl AsRef<Path>,
    ) -> Result<(Disclosure, Exported), Error> {
        let draft = Draft::new(path.as_ref())?;
        let (disclosure, root) = self.record(true).await?;
        let mut package = draft.begin(&self.scopes, disclosure.id, &root).await?;
        let exported =
            write_files(&self.scopes, &self.blobs, (&self.scope, root), &mut package).await?;
        package.finish().await.map(|()| (disclosure, exported))
    }

    async fn record(
        &self,
        is_sealed: bool,
    ) -> Result<(Disclosure, shredlog_scopes::Located), Error> {
        let (scopes, why) = (&self.scopes, self.why.clone()?);
        let disclosure =
            scopes.record_disclosure(&self.scope, (&self.recipient, is_sealed), &why).await?;
        let root = scopes.located(&[disclosure.scope]).await?.remove(0);
        root.state.iter().try_for_each(|state| state.fence.check(root.id, disclosure.revision))?;
        Ok((disclosure, root))
    }
}

/// Writes the files of a sealed package to a new folder. It fails as erased if its scope is.
pub async fn open_package(
    scopes: &Scopes,
    package: &Path,
    folder: &Path,
) -> Result<DisclosureId, Error> {
    let mut folder = Folder::new(folder)?;
    let id = package::unpack(scopes, package, &mut folder).await?;
    folder.finish().await.map(|()| id)
}
