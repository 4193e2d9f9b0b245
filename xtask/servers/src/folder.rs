use anyhow::Result;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

/// The user and group `nobody`. Postgres and PgBouncer refuse to run as root.
const NOBODY: u32 = 65534;

/// A server's temporary folder, and the user who owns it and runs the server.
#[derive(Debug)]
pub(crate) struct Folder {
    dir: TempDir,
    other_user: Option<u32>,
}

impl Folder {
    /// A folder of the current user's.
    pub(crate) fn new() -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("shredlog-server-").permissions(fs::Permissions::from_mode(0o700));
        Ok(Self { dir: builder.tempdir()?, other_user: None })
    }

    /// A folder of the current user's, or of `nobody` in place of root.
    pub(crate) fn unprivileged() -> Result<Self> {
        let mut folder = Self::new()?;
        folder.other_user = (folder.path().metadata()?.uid() == 0).then_some(NOBODY);
        chown(folder.path(), folder.other_user, folder.other_user)?;
        Ok(folder)
    }

    pub(crate) fn path(&self) -> &Path {
        self.dir.path()
    }

    /// Writes a file that only the owner can read, as Postgres demands of a private key.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path().join(name);
        fs::write(&path, content)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
        Ok(chown(path, self.other_user, self.other_user)?)
    }

    /// Runs `program` here as the owner. The environment is empty, so that no setting of the
    /// user's can point it at another server or at their home.
    pub(crate) fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path()).env_clear().env("HOME", self.path());
        command.env("PATH", "/usr/bin:/bin");
        if let Some(id) = self.other_user {
            command.uid(id).gid(id);
        }
        command
    }
}
