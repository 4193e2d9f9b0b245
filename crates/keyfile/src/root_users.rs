//! Which rings use the roots of a file, in `FILE.users`: a root's number and a ring's id on each line.
//!
//! Nothing else would tell a rotation that it is about to destroy another ring's root.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

fn beside(root_file: &Path) -> PathBuf {
    root_file.canonicalize().unwrap_or_else(|_| root_file.into()).with_added_extension("users")
}

fn line(number: u32, ring: [u8; 16]) -> String {
    format!("{number} {}", hex::encode(ring))
}

/// The lines about this root, and the others.
fn read(list: &Path, number: u32) -> io::Result<(Vec<String>, Vec<String>)> {
    let text = match std::fs::read_to_string(list) {
        Err(absent) if absent.kind() == ErrorKind::NotFound => String::new(),
        text => text?,
    };
    Ok(text.lines().map(String::from).partition(|line| line.starts_with(&format!("{number} "))))
}

pub(crate) fn add(root_file: &Path, number: u32, ring: [u8; 16]) -> io::Result<()> {
    if read(&beside(root_file), number).is_ok_and(|(users, _)| users.contains(&line(number, ring)))
    {
        return Ok(());
    }
    match File::options().append(true).create(true).open(beside(root_file)) {
        // In such a folder no root can be retired either.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
            ) =>
        {
            Ok(())
        }
        list => {
            let mut list = list?;
            list.write_all((line(number, ring) + "\n").as_bytes())?;
            list.sync_all()
        }
    }
}

pub(crate) fn check_only(root_file: &Path, number: u32, ids: &[[u8; 16]]) -> io::Result<()> {
    let list = beside(root_file);
    if read(&list, number)?.0.iter().all(|user| ids.iter().any(|id| *user == line(number, *id))) {
        return Ok(());
    }
    let cause = format!(
        "another key location depends on this root key, and it or its backups would never open \
         again. Give it a copy of the file to use, unless it is gone, and then delete {}",
        list.display()
    );
    Err(io::Error::new(ErrorKind::Unsupported, cause))
}

/// For a root that was just made or destroyed.
pub(crate) fn forget(root_file: &Path, number: u32) -> io::Result<()> {
    let list = beside(root_file);
    match read(&list, number)? {
        (users, _) if users.is_empty() => Ok(()),
        (_, others) if others.is_empty() => std::fs::remove_file(list),
        (_, others) => std::fs::write(list, others.join("\n") + "\n"),
    }
}
