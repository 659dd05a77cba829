//! Reads single entries of a zip. A run reads from hundreds of zips, so none is kept open in between.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use zip::ZipArchive;

pub struct ZipReader(ZipArchive<LazyFile>);

/// A file that is opened on first use. A clone is closed, which is enough because each read of an entry starts with a seek.
struct LazyFile(Arc<Path>, Option<BufReader<fs_err::File>>);

impl ZipReader {
    pub fn open(path: &Path) -> io::Result<Self> {
        let opened = ZipArchive::new(LazyFile(path.into(), None))?;
        Ok(Self(opened.clone()))
    }

    /// In the order of their numbers.
    pub fn names(&self) -> io::Result<Vec<String>> {
        let name = |number| Ok(String::from_utf8_lossy(self.0.by_index_data(number)?.name_raw()).into_owned());
        (0..self.0.len()).map(name).collect()
    }

    pub fn number_of(&self, name: &str) -> Option<usize> {
        self.0.index_for_name(name)
    }

    /// The start of an entry, up to `limit` bytes.
    pub fn start_of(&self, number: usize, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.entry(number, |_, content| content.take(limit).read_to_end(&mut bytes)).map(|_| bytes)
    }

    /// Passes the size and the content of an entry to `read`.
    pub fn entry<T>(&self, number: usize, read: impl FnOnce(u64, &mut dyn Read) -> io::Result<T>) -> io::Result<T> {
        let mut zip = self.0.clone();
        let mut entry = zip.by_index(number)?;
        read(entry.size(), &mut entry)
    }
}

impl LazyFile {
    fn opened(&mut self) -> io::Result<&mut BufReader<fs_err::File>> {
        match &mut self.1 {
            Some(file) => Ok(file),
            closed => Ok(closed.insert(BufReader::new(fs_err::File::open(&*self.0)?))),
        }
    }
}

impl Clone for LazyFile {
    fn clone(&self) -> Self {
        Self(self.0.clone(), None)
    }
}

impl Read for LazyFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.opened()?.read(buffer)
    }
}

impl Seek for LazyFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.opened()?.seek(position)
    }
}
