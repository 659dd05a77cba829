//! Reads a module's HTTP archive. Its files are written under numbered names, so no path or link is ever followed.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use super::contents::{Contents, Entry, invalid_file};
use crate::error::{Error, FileFault, Unusable};
use crate::limits::{Budget, LINK_LIMIT};

const XZ_MEMORY_KIB: u32 = 256 << 10;

/// The first bytes decide the format, as they do in tofu for a registry's module.
pub fn unpack(archive: &Path, folder: &Path) -> Result<Contents, Error> {
    let mut reader = BufReader::new(fs_err::File::open(archive)?);
    let mut unpacker = Unpacker { folder, contents: Contents::default(), budget: Budget::default(), files: 0 };
    match reader.fill_buf()? {
        [b'P', b'K', 3, 4, ..] => unpacker.zip(reader),
        [0x1f, 0x8b, ..] => unpacker.tar(flate2::bufread::MultiGzDecoder::new(reader)),
        [b'B', b'Z', b'h', ..] => unpacker.tar(bzip2::bufread::MultiBzDecoder::new(reader)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            unpacker.tar(lzma_rust2::XzReader::new_mem_limit(reader, true, XZ_MEMORY_KIB))
        }
        _ => unpacker.tar(reader),
    }?;
    Ok(unpacker.contents)
}

struct Unpacker<'a> {
    folder: &'a Path,
    contents: Contents,
    budget: Budget,
    files: usize,
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Unusable::InvalidArchive(error.to_string()).into()
}

impl Unpacker<'_> {
    fn zip(&mut self, reader: impl Read + io::Seek) -> Result<(), Error> {
        let mut zip = zip::ZipArchive::new(reader).map_err(unreadable)?;
        for number in 0..zip.len() {
            self.budget.spend(zip.by_index_data(number).map_err(unreadable)?.size())?;
        }
        for number in 0..zip.len() {
            let file = zip.by_index(number).map_err(unreadable)?;
            let (name, size, mode) =
                (file.name().map_err(unreadable)?.into_owned(), file.size(), file.unix_mode().unwrap_or(0));
            if file.is_symlink() {
                self.contents
                    .add(&name, Entry::Link(io::read_to_string(file.take(LINK_LIMIT)).map_err(unreadable)?))?;
            } else if !file.is_dir() {
                self.file(&name, file, size, mode)?;
            }
        }
        Ok(())
    }

    fn tar(&mut self, reader: impl Read) -> Result<(), Error> {
        // The tar crate keeps long names and extended headers in memory, so the bytes between files are limited too.
        let allowance = std::cell::Cell::new(0);
        let mut archive = tar::Archive::new(Bounded { reader, allowance: &allowance });
        let mut entries = archive.entries().map_err(unreadable)?;
        loop {
            allowance.set(1 << 20);
            let Some(entry) = entries.next().transpose().map_err(unreadable)? else { return Ok(()) };
            let text = |bytes: &[u8]| String::from_utf8(bytes.to_owned()).map_err(unreadable);
            let (name, size, kind) = (text(&entry.path_bytes())?, entry.size(), entry.header().entry_type());
            let target = text(&entry.link_name_bytes().unwrap_or_default())?;
            self.budget.spend(size)?;
            allowance.set(size);
            if kind.is_symlink() {
                self.contents.add(&name, Entry::Link(target))?;
            } else if kind.is_hard_link() {
                self.contents.add_copy(&name, &target)?;
            } else if kind.is_file() || kind.is_contiguous() {
                let mode = entry.header().mode().map_err(unreadable)?;
                self.file(&name, entry, size, mode)?;
            } else if !kind.is_dir() && !kind.is_pax_global_extensions() {
                return Err(invalid_file(&name, FileFault::SpecialFile));
            }
        }
    }

    fn file(&mut self, name: &str, content: impl Read, size: u64, mode: u32) -> Result<(), Error> {
        self.files += 1;
        let path = self.folder.join(self.files.to_string());
        // One byte more, to catch an entry that is larger than it says.
        match io::copy(&mut content.take(size + 1), &mut fs_err::File::create(&path)?) {
            Ok(copied) if copied == size => {
                self.contents.add(name, Entry::File { path, size, executable: mode & 0o100 != 0 })
            }
            Ok(_) => Err(unreadable(format!("{name:?} does not have the size that its header gives"))),
            Err(error) if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
                Err(error.into())
            }
            Err(error) => Err(unreadable(format!("{name:?}: {error}"))),
        }
    }
}

struct Bounded<'a, R> {
    reader: R,
    allowance: &'a std::cell::Cell<u64>,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let left =
            self.allowance.get().checked_sub(count as u64).ok_or_else(|| io::Error::other("a header is over 1 MiB"))?;
        self.allowance.set(left);
        Ok(count)
    }
}
