//! The files of a bundle while it is written: in a hidden folder, and at any offset.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::parts::{part_path, signature_of, split_parts};
use crate::{Error, Staging, durable};

pub(super) struct Output {
    path: PathBuf,
    split: Option<u64>,
    staging: Staging,
}

/// Reads or writes the bundle as one file, from some offset on.
pub(super) struct Cursor {
    folder: PathBuf,
    part_size: u64,
    position: u64,
    file: Option<fs_err::File>,
}

impl Output {
    pub(super) fn new(path: &Path, split: Option<u64>) -> Result<Self, Error> {
        Ok(Self { path: path.to_owned(), split, staging: Staging::beside(path)? })
    }

    pub(super) fn at(&self, position: u64) -> Cursor {
        let (folder, part_size) = (self.staging.path().to_owned(), self.split.unwrap_or(u64::MAX));
        Cursor { folder, part_size, position, file: None }
    }

    /// Gives the files of a bundle of `size` bytes their names, and returns those.
    pub(super) fn finish(self, size: u64, signature: Option<Vec<u8>>) -> io::Result<Vec<PathBuf>> {
        let count = size.div_ceil(self.split.unwrap_or(size));
        let staged: Vec<_> = (0..count).map(|number| self.staging.path().join(number.to_string())).collect();
        // A removable disk may be unplugged as soon as the command returns.
        durable::sync_files(&staged)?;
        let mut files = vec![self.path.clone()];
        if self.split.is_some() {
            // The parts of an earlier bundle of this name must not mix with these.
            split_parts(&self.path).into_iter().try_for_each(fs_err::remove_file)?;
            files = (1..=staged.len()).map(|number| part_path(&self.path, number)).collect();
        }
        let signature_file = signature_of(&self.path);
        match signature {
            Some(signature) => durable::replace_file(&signature_file, &signature)?,
            // It is that of an earlier bundle of this name.
            None if signature_file.is_file() => fs_err::remove_file(signature_file)?,
            None => {}
        }
        // The first part, which is the one that `import` takes, appears last.
        staged.iter().zip(&files).rev().try_for_each(|(staged, file)| durable::rename(staged, file))?;
        durable::sync_folder(durable::parent(&self.path))?;
        Ok(files)
    }
}

impl Cursor {
    /// Calls `transfer` with the part at the current position, and with how many of the `wanted` bytes belong there.
    fn advance(
        &mut self,
        wanted: usize,
        transfer: impl FnOnce(&mut fs_err::File, usize) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let (number, offset) = (self.position / self.part_size, self.position % self.part_size);
        let file = match &mut self.file {
            Some(file) if offset > 0 => file,
            other => {
                let path = self.folder.join(number.to_string());
                let mut file = fs_err::OpenOptions::new().create(true).read(true).write(true).open(path)?;
                file.seek(SeekFrom::Start(offset))?;
                other.insert(file)
            }
        };
        let count = transfer(file, usize::try_from(self.part_size - offset).map_or(wanted, |room| room.min(wanted)))?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.advance(buffer.len(), |file, count| file.read(&mut buffer[..count]))
    }
}

impl Write for Cursor {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.advance(bytes.len(), |file, count| file.write(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
