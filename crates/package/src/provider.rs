//! An unpacked provider, and the reproducible zip of it.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use oci::Digest;
use sha2::{Digest as _, Sha256};

use crate::error::{Error, Unusable};
use crate::h1::Hashes;
use crate::limits::{MAX_UNPACKED_ENTRIES, MAX_ZIP_SIZE};
use crate::module::zip_options;

/// The files that tofu hashes for the folder: all of them, with links to files followed wherever they lead.
pub struct UnpackedProvider(BTreeMap<String, PathBuf>);

/// The name that an entry gets when it is unpacked, if tofu would run such a file. `stem` is `terraform-provider-TYPE`.
pub(crate) fn provider_binary<'a>(path: &'a [u8], stem: &str) -> Option<&'a [u8]> {
    let mut segments = path.rsplit(|byte| *byte == b'/');
    let name = segments.next().filter(|_| segments.all(|folder| matches!(folder, b"" | b".")))?;
    matches!(name.strip_prefix(stem.as_bytes())?.first(), None | Some(b'_' | b'.')).then_some(name)
}

pub fn has_provider_binary(zip: &Path, stem: &str) -> io::Result<bool> {
    let zip = zip::ZipArchive::new(io::BufReader::new(fs_err::File::open(zip)?))?;
    Ok(zip.file_names_raw().any(|name| provider_binary(name, stem).is_some()))
}

impl UnpackedProvider {
    pub fn read(root: &Path, stem: &str) -> Result<Self, Error> {
        let unusable = |reason: String| Error::from(Unusable::UnpackedProvider { folder: root.to_owned(), reason });
        let (mut files, mut size, mut folders) = (BTreeMap::new(), 0, vec![String::new()]);
        while let Some(folder) = folders.pop() {
            for entry in fs_err::read_dir(root.join(&folder))? {
                let entry = entry?;
                let name = format!("{folder}{}", entry.file_name().to_string_lossy());
                if entry.file_name().to_str().is_none() {
                    return Err(unusable(format!("{name:?} has a name that is not UTF-8")));
                } else if entry.file_type()?.is_dir() {
                    folders.push(format!("{name}/"));
                    continue;
                }
                size += match fs_err::metadata(entry.path()) {
                    Ok(target) if target.is_file() => target.len(),
                    Ok(_) => return Err(unusable(format!("tofu cannot hash {name:?}, which does not lead to a file"))),
                    Err(error) => return Err(unusable(error.to_string())),
                };
                files.insert(name, entry.path());
                if size >= MAX_ZIP_SIZE || files.len() > MAX_UNPACKED_ENTRIES {
                    return Err(unusable("it is over the limit of 4 GiB and 100,000 files".to_owned()));
                }
            }
        }
        if !files.keys().any(|name| provider_binary(name.as_bytes(), stem).is_some()) {
            return Err(unusable(format!("it has no file named `{stem}` or `{stem}_…`, which tofu would run")));
        }
        Ok(Self(files))
    }

    /// The name of each file in the folder, and its path.
    pub fn files(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.0.iter().map(|(name, path)| (name.as_str(), path.as_path()))
    }

    pub fn h1(&self) -> io::Result<String> {
        Hashes::h1_of_files(self.files())
    }

    /// The digest and size of the zip, which is not written anywhere.
    pub fn measure(&self) -> io::Result<(Digest, u64)> {
        let mut measure = Measure(Sha256::new(), 0);
        self.write_zip(&mut measure)?;
        Ok((measure.0.into(), measure.1))
    }

    /// Entries are sorted, dated 1980 and uncompressed. All are executable, since not every disk records which are.
    pub fn write_zip(&self, output: impl Write) -> io::Result<()> {
        let mut zip = zip::ZipWriter::new_stream(BufWriter::new(output));
        for (name, path) in &self.0 {
            zip.start_file(name, zip_options(true))?;
            io::copy(&mut fs_err::File::open(path)?, &mut zip)?;
        }
        zip.finish()?.flush()
    }
}

struct Measure(Sha256, u64);

impl Write for Measure {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        self.1 += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
