//! Writes git's pack format, without deltas.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;

use crate::error::Error;
use crate::object_id::ObjectHasher;
use crate::objects::Objects;

/// The signature and the version. The number of objects follows.
const HEADER: &[u8] = b"PACK\0\0\0\x02";
/// In the order of their numbers in a pack, from 1.
const TYPES: [&str; 3] = ["commit", "tree", "blob"];

/// A pack in a temporary file that has no name.
pub struct Pack {
    file: BufWriter<File>,
    /// `TYPE/ID` of each object so far. The commits of one repository share most of them.
    names: HashSet<String>,
}

impl Pack {
    pub fn new() -> io::Result<Self> {
        let mut file = BufWriter::new(oci::temporary_file()?);
        file.write_all(&[HEADER, &[0; 4]].concat())?;
        Ok(Self { file, names: HashSet::new() })
    }

    /// Adds all of a commit's objects, which must have been fetched.
    pub fn add_commit(&mut self, objects: &Objects) -> Result<(), Error> {
        objects
            .names()
            .try_for_each(|name| Ok(self.add(name.to_owned(), objects.size(name)?, objects.reader(name)?)?))
    }

    /// `name` is `TYPE/ID`.
    pub(crate) fn add(&mut self, name: String, size: u64, content: impl Read) -> io::Result<()> {
        let kind = TYPES.iter().zip(1_u8..).find(|(kind, _)| name.split('/').next() == Some(kind));
        let Some((_, kind)) = kind.filter(|_| self.names.insert(name)) else { return Ok(()) };
        // The size starts with its four lowest bits, and goes on with seven in each byte whose predecessor has bit 7 set.
        let (mut byte, mut rest) = (kind << 4 | (size & 0x0f) as u8, size >> 4);
        while rest > 0 {
            self.file.write_all(&[byte | 0x80])?;
            (byte, rest) = ((rest & 0x7f) as u8, rest >> 7);
        }
        self.file.write_all(&[byte])?;
        let mut encoder = ZlibEncoder::new(&mut self.file, Compression::fast());
        io::copy(&mut content.take(size), &mut encoder)?;
        encoder.try_finish()
    }

    /// The checksum at the end uses the same hash function as `commit`, which is any ID of the repository.
    pub fn finish(self, commit: &str) -> io::Result<File> {
        let (mut file, mut hasher) = (self.file.into_inner()?, ObjectHasher::for_id(commit));
        file.seek(SeekFrom::Start(HEADER.len() as u64))?;
        file.write_all(&u32::try_from(self.names.len()).map_err(io::Error::other)?.to_be_bytes())?;
        file.rewind()?;
        io::copy(&mut file, &mut hasher)?;
        file.write_all(&hex::decode(hasher.finish()).map_err(io::Error::other)?)?;
        Ok(file)
    }
}
