//! Where an ELF, Mach-O or PE file keeps its segments. All three say so near their start.
//!
//! A library for object files would also read the section and symbol tables at the end, which costs another pass.

use std::io;

use super::stream::Stream;

/// How much of a file's start is searched for its table of segments.
const HEADER_LIMIT: usize = 256 << 10;

const MACH_O_UNIVERSAL: [u8; 4] = *b"\xca\xfe\xba\xbe";
const MACH_O_SEGMENT_32: u64 = 0x1;
const MACH_O_SEGMENT_64: u64 = 0x19;
const ELF_LOAD: u64 = 1;
const PE_32_PLUS: u64 = 0x20b;

pub(super) struct Segment {
    pub(super) address: u64,
    /// In the file, as is the size.
    pub(super) offset: u64,
    pub(super) size: u64,
    pub(super) is_writable: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) is_big_endian: bool,
}

impl Fields<'_> {
    /// An unsigned integer of `size` bytes.
    pub(super) fn number(self, at: u64, size: u64) -> Option<u64> {
        let (bytes, add) =
            (self.from(at)?.bytes.get(..size.try_into().ok()?)?, |sum: u64, byte: &u8| sum << 8 | u64::from(*byte));
        Some(if self.is_big_endian { bytes.iter().fold(0, add) } else { bytes.iter().rev().fold(0, add) })
    }

    fn from(self, at: u64) -> Option<Self> {
        Some(Self { bytes: self.bytes.get(at.try_into().ok()?..)?, ..self })
    }
}

/// Sorted by offset. `None` for any other kind of file.
pub(super) fn segments(file: &mut Stream<'_>) -> io::Result<Option<Vec<Segment>>> {
    // Of a universal binary, Go reads the first architecture.
    let start = Fields { bytes: file.read(0, 20)?, is_big_endian: true };
    let base = start.number(16, 4).filter(|_| start.bytes.starts_with(&MACH_O_UNIVERSAL)).unwrap_or(0);
    let bytes = file.read(base, HEADER_LIMIT)?;
    let little = Fields { bytes, is_big_endian: false };
    let segments = match bytes {
        [0x7f, b'E', b'L', b'F', class, order, ..] => elf(Fields { bytes, is_big_endian: *order == 2 }, *class == 2),
        [magic @ (0xce | 0xcf), 0xfa, 0xed, 0xfe, ..] => mach_o(little, *magic == 0xcf, base),
        [b'M', b'Z', ..] => pe(little),
        _ => None,
    };
    Ok(segments.map(|mut segments| {
        segments.sort_by_key(|segment| segment.offset);
        segments
    }))
}

fn elf(header: Fields<'_>, is_64: bool) -> Option<Vec<Segment>> {
    let (word, table, sizes, flags) = if is_64 { (8, 32, 54, 4) } else { (4, 28, 42, 24) };
    let (table, mut segments) = (header.from(header.number(table, word)?)?, Vec::new());
    for index in 0..header.number(sizes + 2, 2)? {
        let entry = table.from(index * header.number(sizes, 2)?)?;
        if entry.number(0, 4)? == ELF_LOAD {
            let [offset, address, size] = [1, 2, 4].map(|field| entry.number(field * word, word));
            let is_writable = entry.number(flags, 4)? & 0b10 != 0;
            segments.push(Segment { address: address?, offset: offset?, size: size?, is_writable });
        }
    }
    Some(segments)
}

/// `base` is where this architecture starts in a universal binary.
fn mach_o(header: Fields<'_>, is_64: bool, base: u64) -> Option<Vec<Segment>> {
    let (mut command, mut segments) = (header.from(if is_64 { 32 } else { 28 })?, Vec::new());
    for _ in 0..header.number(16, 4)? {
        if let kind @ (MACH_O_SEGMENT_32 | MACH_O_SEGMENT_64) = command.number(0, 4)? {
            let word = if kind == MACH_O_SEGMENT_64 { 8 } else { 4 };
            let [address, offset, size] = [0, 2, 3].map(|field| command.number(24 + field * word, word));
            // That segment is written only by the loader.
            let is_constant = command.from(8)?.bytes.starts_with(b"__DATA_CONST");
            let is_writable = command.number(28 + 4 * word, 4)? & 0b10 != 0 && !is_constant;
            segments.push(Segment { address: address?, offset: offset?.checked_add(base)?, size: size?, is_writable });
        }
        command = command.from(command.number(4, 4).filter(|size| *size > 0)?)?;
    }
    Some(segments)
}

fn pe(file: Fields<'_>) -> Option<Vec<Segment>> {
    let header = file.from(file.number(0x3c, 4)?).filter(|header| header.bytes.starts_with(b"PE\0\0"))?;
    let optional = header.from(24)?;
    let base = if optional.number(0, 2)? == PE_32_PLUS { optional.number(24, 8)? } else { optional.number(28, 4)? };
    let table = optional.from(header.number(20, 2)?)?;
    let section = |index: u64| {
        let [address, size, offset, flags] = [12, 16, 20, 36].map(|at| table.number(index * 40 + at, 4));
        let is_writable = flags? & 0x8000_0000 != 0;
        Some(Segment { address: base.checked_add(address?)?, offset: offset?, size: size?, is_writable })
    };
    (0..header.number(6, 2)?).map(section).collect()
}
