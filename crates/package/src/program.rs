//! Finds the program in a package, and reads its Go build information.

use std::cmp::Reverse;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use flate2::bufread::{DeflateDecoder, GzDecoder};
use zip::{CompressionMethod, ZipArchive};

use crate::go_build::{BuildInfo, Stream};
use crate::limits::MAX_UNPACKED_SIZE;
use crate::provider::provider_binary;

const BUFFER: usize = 256 << 10;

/// What a package's program says of itself.
pub enum Program {
    Absent,
    Unidentified,
    Go(BuildInfo),
}

impl Program {
    /// `stem` is `terraform-provider-TYPE`. Of several such files, tofu runs the first by name, as it was written last.
    pub fn in_zip(path: &Path, stem: &str) -> io::Result<Self> {
        let mut zip = ZipArchive::new(open(path)?)?;
        let names = zip
            .file_names_raw()
            .enumerate()
            .filter_map(|(index, it)| Some((provider_binary(it, stem)?, Reverse(index))));
        let Some((_, Reverse(index))) = names.min() else { return Ok(Self::Absent) };
        let entry = zip.by_index_raw(index)?;
        let (start, length) = (entry.data_start().ok_or(io::ErrorKind::InvalidData)?, entry.compressed_size());
        let is_stored = match entry.compression() {
            method @ (CompressionMethod::Stored | CompressionMethod::Deflated) if !entry.encrypted() => {
                method == CompressionMethod::Stored
            }
            _ => {
                return Err(io::Error::other(
                    "its program is encrypted, or compressed in a way that tofu cannot unpack",
                ));
            }
        };
        Self::read(|| {
            let mut file = open(path)?;
            file.seek(SeekFrom::Start(start))?;
            let data = file.take(length);
            Ok(if is_stored { Box::new(data) } else { Box::new(DeflateDecoder::new(data).take(MAX_UNPACKED_SIZE)) })
        })
    }

    /// For a release of tofu.
    pub fn in_tarball(path: &Path) -> io::Result<Self> {
        let unpacked = || io::Result::Ok(GzDecoder::new(open(path)?).take(MAX_UNPACKED_SIZE));
        for entry in tar::Archive::new(unpacked()?).entries()? {
            let entry = entry?;
            let name = Path::new(".").join(entry.path()?);
            if entry.header().entry_type().is_file() && ["./tofu", "./tofu.exe"].map(Path::new).contains(&&*name) {
                return Self::read(|| {
                    let mut archive = unpacked()?;
                    io::copy(&mut archive.by_ref().take(entry.raw_file_position()), &mut io::sink())?;
                    Ok(Box::new(archive.take(entry.size())))
                });
            }
        }
        Ok(Self::Absent)
    }

    fn read(open: impl Fn() -> io::Result<Box<dyn Read>>) -> io::Result<Self> {
        Ok(BuildInfo::read(&mut Stream::new(open)?)?.map_or(Self::Unidentified, Self::Go))
    }

    /// Why its dependencies are unknown, if they are.
    pub fn why_not_examined(&self) -> Option<&'static str> {
        match self {
            Self::Absent => Some("the package has no program under the expected name"),
            Self::Unidentified => Some("no Go build information was found in the program"),
            Self::Go(info) => (!info.lists_modules).then_some("the program has no readable list of Go modules"),
        }
    }
}

fn open(path: &Path) -> io::Result<BufReader<fs_err::File>> {
    Ok(BufReader::with_capacity(BUFFER, fs_err::File::open(path)?))
}
