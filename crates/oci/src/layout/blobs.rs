//! The folder of a layout's blobs.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest as _, Sha256};

use crate::manifest::SIZE_LIMIT;
use crate::{Digest, Error, Manifest};

pub(crate) const BLOBS: &str = "blobs/sha256";

#[derive(Clone)]
pub(super) struct Blobs(PathBuf);

impl Blobs {
    pub(super) fn of(root: &Path) -> Self {
        Self(root.join(BLOBS))
    }

    pub(super) fn folder(&self) -> &Path {
        &self.0
    }

    pub(super) fn path(&self, digest: Digest) -> PathBuf {
        self.0.join(digest.hex())
    }

    pub(super) fn size(&self, digest: Digest) -> Option<u64> {
        std::fs::metadata(self.path(digest)).ok().map(|file| file.len())
    }

    pub(super) fn digests(&self) -> io::Result<Vec<Digest>> {
        let files = match fs_err::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            files => files?.collect::<io::Result<Vec<_>>>()?,
        };
        Ok(files.iter().filter_map(|file| Digest::from_hex(&file.file_name().to_string_lossy())).collect())
    }

    pub(super) fn manifest(&self, digest: Digest) -> Result<Option<Manifest>, Error> {
        let path = self.path(digest);
        let place = format!("`{}`", path.display());
        match fs_err::metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            metadata => Manifest::check_size(&place, metadata?.len())?,
        }
        Manifest::parse(&place, fs_err::read(&path)?.into(), Some(digest)).map(Some)
    }

    /// Whether the blob is small enough to be a manifest, and does not have its digest.
    pub(super) fn may_be_damaged_manifest(&self, digest: Digest) -> bool {
        self.size(digest).is_some_and(|size| size <= SIZE_LIMIT)
            && hash_file(&self.path(digest)).is_ok_and(|(found, _)| found != digest)
    }

    /// Those of `digests` that are intact manifests.
    pub(super) fn manifests_among(&self, digests: &[Digest]) -> Result<HashMap<Digest, Manifest>, Error> {
        let mut manifests = HashMap::new();
        for &digest in digests.iter().filter(|digest| self.size(**digest).is_some_and(|size| size <= SIZE_LIMIT)) {
            let mut start = Vec::new();
            fs_err::File::open(self.path(digest))?.take(64).read_to_end(&mut start)?;
            if !start.trim_ascii_start().starts_with(b"{") {
                continue;
            }
            match self.manifest(digest) {
                Ok(Some(manifest)) if manifest.references().next().is_some() => manifests.insert(digest, manifest),
                Err(error @ Error::Io(_)) => return Err(error),
                _ => continue,
            };
        }
        Ok(manifests)
    }
}

/// A file's digest and size.
pub fn hash_file(path: &Path) -> io::Result<(Digest, u64)> {
    hash_reader(fs_err::File::open(path)?)
}

pub(super) fn hash_reader(mut file: impl Read) -> io::Result<(Digest, u64)> {
    let (mut hasher, mut buffer, mut size) = (Sha256::new(), vec![0; 1 << 16], 0);
    while let count @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
        size += count as u64;
    }
    Ok((hasher.into(), size))
}

/// Records that the file is being used now.
pub(super) fn touch(file: &Path) -> io::Result<()> {
    std::fs::File::options().write(true).open(file)?.set_modified(SystemTime::now())
}
