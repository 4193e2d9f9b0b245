//! The files of a data folder and of a key folder.

#[cfg(feature = "embedded")]
mod embedded;

use crate::Error;
use crate::location::real;
use shredlog_keyring::{Register, Slots};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The root key's file in a key folder, unless the root is kept elsewhere.
pub(crate) const ROOT_FILE: &str = "root.key";

/// The folder for the chunks of blobs in a data folder, unless they are kept elsewhere.
pub(crate) const OBJECTS_FOLDER: &str = "objects";

const DATA_FILE: &str = "data.redb";
const SLOT_FILE: &str = "keys.slots";

/// Whether `folder` is a data folder or a key folder.
fn is_in_use(folder: &Path) -> bool {
    [DATA_FILE, SLOT_FILE].iter().any(|file| folder.join(file).exists())
}

/// Refuses a root file in another key folder than `own`, since each would retire the other's root.
pub(crate) fn check_root_apart(file: &Path, own: Option<&Path>) -> Result<(), Error> {
    let (file, own) = (real(file)?, own.map(real).transpose()?);
    match file.ancestors().find(|folder| folder.join(SLOT_FILE).exists()) {
        Some(folder) if Some(folder) != own.as_deref() => Err(Error::invalid(format!(
            "the root key lies in another key folder, {}; give each key location a root file of its own",
            folder.display()
        ))),
        _ => Ok(()),
    }
}

/// Where `path` leads, if that is outside every key folder and data folder.
pub(crate) fn outside(path: &Path, what: &str) -> Result<PathBuf, Error> {
    let real = real(path)?;
    match real.ancestors().skip(1).any(is_in_use) {
        true => Err(Error::invalid(format!(
            "{what} must be kept apart, outside the key folder and the data folder"
        ))),
        false => Ok(real),
    }
}

/// The two halves of a key location whose wrapping keys are encrypted under a root.
pub(crate) struct SlotKeys {
    pub(crate) slots: Arc<dyn Slots>,
    pub(crate) register: Arc<dyn Register>,
}

#[cfg(feature = "embedded")]
pub(crate) use embedded::{objects, open_data, open_keys, root_file, root_numbers, roots_of};

#[cfg(not(feature = "embedded"))]
pub(crate) use absent::{
    objects, open as open_data, open as open_keys, root_file, root_numbers, roots_of,
};

#[cfg(not(feature = "embedded"))]
mod absent {
    use super::{Arc, Error, Path};
    use shredlog_keyring::Roots;
    use shredlog_store::Objects;

    const CAUSE: &str = "a folder or a root key file needs the `embedded` feature";

    pub(crate) async fn open<T>(_: &Path, _: bool, _: bool) -> Result<Option<T>, Error> {
        Err(Error::invalid(CAUSE))
    }

    pub(crate) fn objects(_: &Path) -> Result<Arc<dyn Objects>, Error> {
        Err(Error::invalid(CAUSE))
    }

    pub(crate) fn root_file(_: &Path) -> Result<Arc<dyn Roots>, Error> {
        Err(Error::invalid(CAUSE))
    }

    pub(crate) async fn root_numbers(_: &Path) -> Result<Option<Vec<u32>>, Error> {
        Err(Error::invalid(CAUSE))
    }

    pub(crate) fn roots_of(folder: &Path, _: Option<&Path>) -> Result<Arc<dyn Roots>, Error> {
        root_file(folder)
    }
}
