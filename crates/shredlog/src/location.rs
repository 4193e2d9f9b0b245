//! Where data and keys are, and the rule that keeps them apart.

use crate::Error;
use crate::adapter::{Adapter, Backend};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// What the builder was given.
#[derive(Clone)]
pub(crate) enum Given {
    Text(PathBuf),
    Opened(Backend),
}

pub(crate) enum Location<'a> {
    Path(&'a Path),
    Url(&'a str, &'a dyn Adapter),
    Opened(&'a Backend),
}

impl Location<'_> {
    fn local_path(&self) -> Option<PathBuf> {
        match self {
            Self::Path(path) => Some(path.into()),
            Self::Url(url, adapter) => adapter.local_path(url),
            Self::Opened(_) => None,
        }
    }
}

/// The scheme of a URL. A folder whose name looks like one can be written `./name`.
fn scheme(location: &OsStr) -> Option<(&str, String)> {
    let url = location.to_str()?.trim();
    let (scheme, _) = url.split_once("://")?;
    let is_scheme = scheme.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '+' | '-'));
    is_scheme.then(|| (url, scheme.to_ascii_lowercase()))
}

impl Given {
    pub(crate) fn locate<'a>(
        &'a self,
        adapters: &'a [Arc<dyn Adapter>],
    ) -> Result<Location<'a>, Error> {
        let path = match self {
            Self::Opened(backend) => return Ok(Location::Opened(backend)),
            Self::Text(path) => path,
        };
        let Some((url, scheme)) = scheme(path.as_os_str()) else {
            return match path.as_os_str().is_empty() {
                true => Err(Error::invalid("a location is empty")),
                false => Ok(Location::Path(path)),
            };
        };
        match adapters.iter().rfind(|adapter| adapter.serves(&scheme)) {
            Some(adapter) => Ok(Location::Url(url, &**adapter)),
            None => Err(Error::invalid(format!(
                "no adapter serves {scheme}:// URLs; postgres://, s3:// and vault+https:// are built \
                 in with the features of those names"
            ))),
        }
    }
}

/// Refuses keys that a backup of the data would hold too, since erasure could not reach that copy.
pub(crate) async fn check_apart(data: &Location<'_>, keys: &Location<'_>) -> Result<(), Error> {
    let is_nested = match data.local_path().zip(keys.local_path()) {
        Some((data, keys)) => {
            let (data, keys) = (real(&data)?, real(&keys)?);
            data.starts_with(&keys) || keys.starts_with(&data)
        }
        None => false,
    };
    let is_shared = match (data, keys) {
        (Location::Url(data, adapter), Location::Url(keys, other))
            if std::ptr::addr_eq(*adapter, *other) =>
        {
            adapter.database(data).await? == adapter.database(keys).await?
        }
        _ => false,
    };
    match is_nested || is_shared {
        true => Err(Error::invalid(
            "the keys and the data must be kept apart, so that no backup holds both: neither \
             folder may lie inside the other, and they may share no database",
        )),
        false => Ok(()),
    }
}

/// Where a path leads, through symbolic links, or would lead once its folders are made.
pub(crate) fn real(path: &Path) -> Result<PathBuf, Error> {
    let absolute = std::path::absolute(path).map_err(Error::invalid)?;
    Ok(absolute.components().fold(PathBuf::new(), |mut real, component| {
        match component {
            Component::ParentDir => _ = real.pop(),
            component => real.push(component),
        }
        real.canonicalize().unwrap_or(real)
    }))
}
