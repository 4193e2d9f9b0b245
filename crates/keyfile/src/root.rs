//! A root key in a file of its own, as 64 hex digits.

use crate::create_new;
use shredlog_keyring::{BackendError, SecretKey};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use zeroize::Zeroizing;

/// Reads the root key at `path`.
pub fn read(path: &Path) -> Result<SecretKey, BackendError> {
    read_file(path).map_err(|error| BackendError::of_file(path, &error))
}

/// Reads the root key at `path`, after making one, readable by its owner alone, if there is none.
pub fn read_or_create(path: &Path) -> Result<SecretKey, BackendError> {
    let mut text = Zeroizing::new([b'\n'; 2 * SecretKey::LEN + 1]);
    hex::encode_to_slice(SecretKey::random().expose(), &mut text[..2 * SecretKey::LEN])
        .expect("two digits a byte");
    create_new(path, &text[..]).map_err(|error| BackendError::of_file(path, &error))?;
    read(path)
}

fn read_file(path: &Path) -> io::Result<SecretKey> {
    const MAX_LEN: usize = 256;
    let mut text = Zeroizing::new(Vec::with_capacity(2 * MAX_LEN));
    File::open(path)?.take(MAX_LEN as u64).read_to_end(&mut text)?;
    let mut key = Zeroizing::new([0; SecretKey::LEN]);
    hex::decode_to_slice(text.trim_ascii(), &mut key[..])
        .ok()
        .and_then(|()| SecretKey::from_slice(&key[..]))
        .ok_or_else(|| io::Error::new(ErrorKind::InvalidData, "a root key is 64 hex digits"))
}
