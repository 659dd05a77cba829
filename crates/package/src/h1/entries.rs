//! Reads a zip's entries, and rejects what tofu could not unpack with Go's `archive/zip` and go-getter.
//!
//! The `zip` crate only lists the entries. Its checks differ from Go's, and would miss what was inflated in advance.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Read, Seek, SeekFrom};

use oci::Digest;
use zip::CompressionMethod;
use zip::read::ZipFileEntry;
use zip::unstable::read::ZipIterable;

use super::inflated::{Inflated, LOCAL_HEADER, next, over_limit};
use crate::limits::{MAX_UNPACKED_ENTRIES, MAX_UNPACKED_SIZE};

const DATA_DESCRIPTOR: [u8; 4] = *b"PK\x07\x08";
const CENTRAL_HEADER: [u8; 4] = *b"PK\x01\x02";
const FILE_TYPE: u16 = 0o170_000;
const FOLDER: u16 = 0o040_000;
/// The limit of Linux and macOS for one segment of a path.
const MAX_NAME_LENGTH: usize = 255;

pub(super) struct Entry {
    /// As stored.
    pub(super) name: Vec<u8>,
    /// Where it is unpacked to, or `None` for a folder.
    pub(super) file: Option<Vec<u8>>,
    pub(super) digest: Digest,
    /// The offset of its data.
    pub(super) start: u64,
    #[cfg_attr(not(unix), expect(dead_code, reason = "only Unix has such a mode"))]
    pub(super) is_executable: bool,
}

pub(super) fn read(mut reader: impl BufRead + Seek, inflated: &Inflated) -> io::Result<Vec<Entry>> {
    // Unlike `ZipArchive`, this also lists an entry whose name comes again later, which tofu unpacks too.
    let mut zip = ZipIterable::try_new(&mut reader, zip::read::Config::default())?;
    if zip.len() > MAX_UNPACKED_ENTRIES {
        return Err(over_limit());
    } else if zip.is_empty() {
        return Err(io::Error::other("it is empty"));
    }
    let headers = zip.files()?.collect::<Result<Vec<_>, _>>()?;
    if headers.iter().map(|header| u128::from(header.size())).sum::<u128>() > MAX_UNPACKED_SIZE.into() {
        return Err(over_limit());
    }
    let (mut entries, mut budget) = (Vec::new(), MAX_UNPACKED_SIZE);
    for header in &headers {
        let (name, mode) = central_record(&mut reader, header)?;
        let is_folder = mode & FILE_TYPE == FOLDER || name.ends_with(b"/");
        if segments(&name).iter().any(|segment| segment.len() > MAX_NAME_LENGTH) {
            return Err(unusable(&name[..60], "has a name that is too long for a file system"));
        }
        if name.split(|byte| b"/\\".contains(byte)).any(|segment| segment == b"..")
            || name.iter().any(|byte| b"\n\0".contains(byte))
        {
            let name = String::from_utf8_lossy(&name);
            return Err(io::Error::other(format!("tofu does not accept the path of its entry {name:?}")));
        }
        let (start, digest) =
            content(&mut reader, header, inflated, &mut budget).map_err(|error| unusable(&name, error))?;
        entries.push(Entry {
            file: (!is_folder).then(|| segments(&name).join(&b'/')),
            name,
            digest,
            start,
            is_executable: mode & 0o111 != 0,
        });
    }
    central_record(&mut reader, headers.last().expect("the zip is not empty"))?;
    if next(&mut reader)? == CENTRAL_HEADER {
        return Err(io::Error::other("it has more entries than its end record counts"));
    }
    check_folders(&entries)?;
    Ok(entries)
}

/// The entry's name and Unix mode, as Go reads them. Leaves `reader` at the end of the record.
///
/// The crate would take the name from a Unicode Path field, and reads the attributes of other systems differently.
fn central_record(reader: &mut (impl Read + Seek), header: &ZipFileEntry<'_>) -> io::Result<(Vec<u8>, u16)> {
    reader.seek(SeekFrom::Start(header.central_header_start()))?;
    let record = next::<46>(reader)?;
    let field = |at: usize| u16::from_le_bytes([record[at], record[at + 1]]);
    let mut name = vec![0; field(28).into()];
    reader.read_exact(&mut name)?;
    reader.seek_relative(i64::from(field(30)) + i64::from(field(32)))?;
    let mode = match record[5] {
        // Unix and macOS.
        3 | 19 => field(40),
        // FAT, NTFS and VFAT.
        0 | 11 | 14 if field(38) & 0x10 != 0 => FOLDER,
        _ => 0,
    };
    Ok((name, mode))
}

fn unusable(name: &[u8], fault: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("its entry {:?} {fault}", String::from_utf8_lossy(name)))
}

fn segments(name: &[u8]) -> Vec<&[u8]> {
    name.split(|byte| *byte == b'/').filter(|segment| !matches!(*segment, b"" | b".")).collect()
}

/// The offset of the entry's data, and the digest of its content. The error completes a sentence about the entry.
fn content(
    reader: &mut (impl BufRead + Seek),
    header: &ZipFileEntry<'_>,
    inflated: &Inflated,
    budget: &mut u64,
) -> Result<(u64, Digest), String> {
    let unreadable = |error| format!("cannot be read: {error}");
    let (start, length) = (data_start(reader, header).map_err(unreadable)?, header.compressed_size());
    if header.name_raw().ends_with(b"/") && header.size() == 0 {
        return Ok((start, Digest::of(b"")));
    }
    reader.seek(SeekFrom::Start(start)).map_err(unreadable)?;
    let data = reader.by_ref().take(length);
    let sums = match (header.compression(), inflated.get(start, length)) {
        _ if header.encrypted() => return Err("is encrypted".to_owned()),
        (CompressionMethod::Stored, _) => inflated.sums(start, data, budget),
        (CompressionMethod::Deflated, Some(sums)) => Ok(sums),
        (CompressionMethod::Deflated, None) => inflated.sums(start, flate2::bufread::DeflateDecoder::new(data), budget),
        _ => return Err("is compressed with a method other than Deflate, which tofu cannot unpack".to_owned()),
    };
    let (sums, has_descriptor) = (sums.map_err(unreadable)?, header.flags().is_using_data_descriptor());
    if sums.size != header.size() {
        return Err("does not have the size that its header gives".to_owned());
    }
    // Without a data descriptor, Go takes zero to mean that there is no checksum.
    if (sums.crc32 != header.crc32() && (has_descriptor || header.crc32() != 0))
        || (has_descriptor && descriptor_crc32(reader, start.saturating_add(length)).map_err(unreadable)? != sums.crc32)
    {
        return Err("does not match its CRC-32 checksum".to_owned());
    }
    Ok((start, sums.digest))
}

fn data_start(reader: &mut (impl Read + Seek), header: &ZipFileEntry<'_>) -> io::Result<u64> {
    reader.seek(SeekFrom::Start(header.header_start()))?;
    let local = next::<30>(reader)?;
    if !local.starts_with(&LOCAL_HEADER) {
        return Err(io::Error::other("its local header is missing"));
    }
    let length = |at: usize| u64::from(u16::from_le_bytes([local[at], local[at + 1]]));
    Ok(header.header_start() + 30 + length(26) + length(28))
}

/// The descriptor's signature is optional, and Go ignores its sizes.
fn descriptor_crc32(reader: &mut (impl Read + Seek), start: u64) -> io::Result<u32> {
    reader.seek(SeekFrom::Start(start))?;
    let first = next(reader)?;
    Ok(u32::from_le_bytes(if first == DATA_DESCRIPTOR { next(reader)? } else { first }))
}

/// Fails if a file has the path of a folder.
fn check_folders(entries: &[Entry]) -> io::Result<()> {
    let as_path = |entry: &Entry| {
        let path = segments(&entry.name).join(&b'/');
        if entry.file.is_some() { path } else { [&path[..], b"/"].concat() }
    };
    let paths: BTreeSet<Vec<u8>> = entries.iter().map(as_path).collect();
    let is_folder = |file: &[u8]| {
        let folder = [file, b"/"].concat();
        file.is_empty() || paths.range(folder.clone()..).next().is_some_and(|path| path.starts_with(&folder))
    };
    match entries.iter().find(|entry| entry.file.as_deref().is_some_and(is_folder)) {
        Some(entry) => Err(unusable(&entry.name, "is both a file and a folder")),
        None => Ok(()),
    }
}
