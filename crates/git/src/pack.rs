//! Writes git's pack format, without deltas, while the client already reads it.

use std::collections::HashSet;
use std::io::{self, BufReader, BufWriter, Read, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use oci::{BlockingReader, BlockingWriter, ByteStream};

use crate::object_id::{ObjectHasher, object_id};
use crate::objects::Objects;

/// The signature and the version. The number of objects follows.
const HEADER: &[u8] = b"PACK\0\0\0\x02";
/// In the order of their numbers in a pack, from 1.
const TYPES: [&str; 3] = ["commit", "tree", "blob"];
/// git's `transfer.unpackLimit`. It keeps a pack of this many objects as it is.
const UNPACK_LIMIT: usize = 100;
const MIN_PADDED_SIZE: u64 = 2 << 20;
const BUFFER: usize = 128 << 10;
/// How much of an object shows whether it is compressed already.
const SAMPLE: usize = 2 << 10;

#[derive(Default)]
pub struct Pack {
    /// `TYPE/ID` and content.
    plain: Vec<(String, Vec<u8>)>,
    /// Each with its zip, if the objects are to be read from that.
    commits: Vec<(Objects, Option<BlockingReader>)>,
}

struct Encoder {
    output: BufWriter<Checksummed>,
    /// The commits of one repository share most objects.
    unwritten: HashSet<String>,
    compresses: bool,
}

struct Checksummed(BlockingWriter, ObjectHasher);

impl Pack {
    /// Adds all of a commit's objects, which must have been fetched.
    pub fn add_fetched(&mut self, objects: Objects) {
        self.commits.push((objects, None));
    }

    /// Adds all of a commit's objects straight from its zip. Only its digest is checked, and git checks the IDs.
    pub fn add_unfetched(&mut self, objects: Objects) {
        let zip = BlockingReader::new(objects.zip());
        self.commits.push((objects, Some(zip)));
    }

    /// `name` is `TYPE/ID`.
    pub(crate) fn add(&mut self, name: String, content: Vec<u8>) {
        self.plain.push((name, content));
    }

    /// `commit` is any ID of the repository, which shows its hash function. On loopback, compressing only takes time.
    pub fn into_stream(mut self, commit: &str, compresses: bool) -> io::Result<ByteStream> {
        self.pad(commit);
        let hasher = ObjectHasher::for_id(commit);
        BlockingWriter::stream(move |writer| {
            let plain = self.plain.iter().map(|(name, _)| name.as_str());
            let names = plain.chain(self.commits.iter().flat_map(|(objects, _)| objects.names()));
            let unwritten: HashSet<_> = names.filter(|name| type_number(name).is_some()).map(str::to_owned).collect();
            let mut output = BufWriter::with_capacity(BUFFER, Checksummed(writer, hasher));
            output.write_all(
                &[HEADER, &u32::try_from(unwritten.len()).map_err(io::Error::other)?.to_be_bytes()].concat(),
            )?;
            let mut encoder = Encoder { output, unwritten, compresses };
            for (name, content) in &self.plain {
                encoder.add(name, content.len() as u64, &mut &content[..])?;
            }
            for (objects, zip) in self.commits {
                objects.read_each(zip, |name, size, content| encoder.add(name, size, content))?;
            }
            let Checksummed(mut writer, hasher) =
                encoder.output.into_inner().map_err(io::IntoInnerError::into_error)?;
            writer.write_all(&hex::decode(hasher.finish()).map_err(io::Error::other)?)
        })
    }

    /// Keeps git from compressing a few large files again one by one, which takes several times as long as the download.
    fn pad(&mut self, commit: &str) {
        let size: u64 = self.commits.iter().map(|(objects, _)| objects.zip_size()).sum();
        let has_few = self.commits.iter().all(|(objects, _)| objects.names().count() < UNPACK_LIMIT);
        for number in (0..UNPACK_LIMIT).filter(|_| has_few && size >= MIN_PADDED_SIZE) {
            let content = format!("Padding {number}\n").into_bytes();
            self.add(format!("blob/{}", object_id("blob", &content, commit)), content);
        }
    }
}

impl Encoder {
    fn add(&mut self, name: &str, size: u64, content: &mut dyn Read) -> io::Result<()> {
        let Some(kind) = type_number(name).filter(|_| self.unwritten.remove(name)) else { return Ok(()) };
        // The size starts with its four lowest bits, and goes on with seven in each byte whose predecessor has bit 7 set.
        let (mut byte, mut rest) = (kind << 4 | (size & 0x0f) as u8, size >> 4);
        while rest > 0 {
            self.output.write_all(&[byte | 0x80])?;
            (byte, rest) = ((rest & 0x7f) as u8, rest >> 7);
        }
        self.output.write_all(&[byte])?;
        let mut sample = Vec::with_capacity(SAMPLE);
        content.take(SAMPLE as u64).read_to_end(&mut sample)?;
        let level =
            if self.compresses && !looks_compressed(&sample) { Compression::fast() } else { Compression::none() };
        let mut encoder = ZlibEncoder::new(&mut self.output, level);
        io::copy(&mut BufReader::with_capacity(BUFFER, sample.as_slice().chain(content)), &mut encoder)?;
        encoder.try_finish()
    }
}

impl Write for Checksummed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(bytes).and_then(|()| self.1.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn type_number(name: &str) -> Option<u8> {
    TYPES.iter().zip(1..).find(|(kind, _)| name.split('/').next() == Some(kind)).map(|(_, number)| number)
}

/// Unlike text, an archive has nearly every value of a byte. Compressing it again is slow, and gains nothing.
fn looks_compressed(sample: &[u8]) -> bool {
    let mut seen = [false; 256];
    for byte in sample {
        seen[usize::from(*byte)] = true;
    }
    seen.into_iter().filter(|is_seen| *is_seen).count() > 240
}
