//! Finds the build information in a program's data, and decodes both of its forms.

use std::io;

use super::executable::{Fields, Segment, segments};
use super::modules::{self, GoModule};
use super::stream::Stream;

const MAGIC: &[u8] = b"\xff Go buildinf:";
const ALIGNMENT: usize = 16;
const HEADER_SIZE: usize = 32;
const BIG_ENDIAN: u8 = 0b01;
/// Since Go 1.18, the two strings follow the header. Before that, the header points to them.
const INLINE: u8 = 0b10;
/// The list of modules has a marker of this length at each end.
const MARKER_SIZE: usize = 16;
/// The largest providers need about 50 KB.
const MAX_STRING_SIZE: usize = 8 << 20;
const PIECE: usize = 256 << 10;

#[derive(Debug, PartialEq, Eq)]
pub struct BuildInfo {
    /// As Go states it, such as `go1.24.1` or `go1.24.1 X:boringcrypto`.
    pub go_version: String,
    /// `false` for a program that was built without Go modules, whose dependencies are unknown.
    pub lists_modules: bool,
    pub main: Option<GoModule>,
    pub dependencies: Vec<GoModule>,
}

impl BuildInfo {
    /// `None` if the file is not a Go program, or if a packer such as UPX has hidden that.
    pub(crate) fn read(file: &mut Stream<'_>) -> io::Result<Option<Self>> {
        let Some(segments) = segments(file)? else { return Ok(None) };
        let Some(offset) = find_header(file, &segments)? else { return Ok(None) };
        let Ok(header) = <[u8; HEADER_SIZE]>::try_from(file.read(offset, HEADER_SIZE)?) else { return Ok(None) };
        let strings = if header[MAGIC.len() + 1] & INLINE == 0 {
            pointed_to(file, &segments, &header)?
        } else {
            inline(file, offset + HEADER_SIZE as u64)?
        };
        let Some([version, list]) = strings.filter(|[version, _]| !version.is_empty()) else { return Ok(None) };
        let list = list.get(MARKER_SIZE..list.len().saturating_sub(MARKER_SIZE)).filter(|text| text.ends_with(b"\n"));
        let (main, dependencies) = modules::parse(&String::from_utf8_lossy(list.unwrap_or_default()));
        let (go_version, lists_modules) =
            (String::from_utf8_lossy(&version).into_owned(), main.is_some() || !dependencies.is_empty());
        Ok(Some(Self { go_version, lists_modules, main, dependencies }))
    }
}

/// Read-only data is not searched, since it may have another Go program embedded in it.
fn find_header(file: &mut Stream<'_>, segments: &[Segment]) -> io::Result<Option<u64>> {
    let mut searched = 0;
    for Segment { address, offset, size, .. } in segments.iter().filter(|segment| segment.is_writable) {
        // It is the address that is aligned. Segments that overlap are searched once.
        let (first, end) = (searched.max(*offset), offset.saturating_add(*size));
        let misalignment = address.wrapping_add(first - offset).wrapping_neg() % ALIGNMENT as u64;
        for start in (first.saturating_add(misalignment)..end).step_by(PIECE) {
            let piece = file.read(start, usize::try_from(end - start).unwrap_or(PIECE).min(PIECE))?;
            if let Some(index) = piece.chunks(ALIGNMENT).position(|chunk| chunk.starts_with(MAGIC)) {
                return Ok(Some(start + (index * ALIGNMENT) as u64));
            } else if piece.is_empty() {
                return Ok(None);
            }
        }
        searched = searched.max(end);
    }
    Ok(None)
}

/// Each string comes after its length, which has seven bits in each byte.
fn inline(file: &mut Stream<'_>, mut offset: u64) -> io::Result<Option<[Vec<u8>; 2]>> {
    let mut strings = [Vec::new(), Vec::new()];
    for string in &mut strings {
        let prefix = file.read(offset, 5)?;
        let Some(last) = prefix.iter().position(|byte| byte & 0x80 == 0) else { return Ok(None) };
        let length = prefix[..=last].iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f));
        let Some(bytes) = exactly(file, offset + last as u64 + 1, length)? else { return Ok(None) };
        (*string, offset) = (bytes, offset + last as u64 + 1 + length);
    }
    Ok(Some(strings))
}

/// The header has the addresses of two Go strings, each of which is an address and a length.
fn pointed_to(file: &mut Stream<'_>, segments: &[Segment], header: &[u8]) -> io::Result<Option<[Vec<u8>; 2]>> {
    let (word, is_big_endian) = (u64::from(header[MAGIC.len()]), header[MAGIC.len() + 1] & BIG_ENDIAN != 0);
    let pair = |bytes: &[u8]| [0, word].map(|at| Fields { bytes, is_big_endian }.number(at, word).unwrap_or(0));
    if !matches!(word, 4 | 8) {
        return Ok(None);
    }
    // In the order of their addresses, so that the stream is read again only once.
    let mut read_both = |places: [[u64; 2]; 2]| {
        let mut both = [Vec::new(), Vec::new()];
        for index in if places[0] < places[1] { [0, 1] } else { [1, 0] } {
            let [address, length] = places[index];
            let offset_in =
                |it: &Segment| it.offset.checked_add(address.checked_sub(it.address).filter(|at| *at < it.size)?);
            if let Some(offset) = segments.iter().find_map(offset_in) {
                both[index] = exactly(file, offset, length)?.unwrap_or_default();
            }
        }
        io::Result::Ok(both)
    };
    let strings = read_both(pair(&header[ALIGNMENT..]).map(|address| [address, 2 * word]))?;
    read_both(strings.map(|string| pair(&string))).map(Some)
}

fn exactly(file: &mut Stream<'_>, offset: u64, length: u64) -> io::Result<Option<Vec<u8>>> {
    let Some(length) = usize::try_from(length).ok().filter(|length| *length <= MAX_STRING_SIZE) else {
        return Ok(None);
    };
    Ok(Some(file.read(offset, length)?.to_vec()).filter(|bytes| bytes.len() == length))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const LIST: &str = "path\ta.test/p\nmod\ta.test/p\t(devel)\t\ndep\tb.test/q\tv1.0.0\th1:x\n";

    /// A 64-bit ELF file with one writable segment, which has `padding` bytes before the build information.
    fn program(padding: usize) -> Vec<u8> {
        let list = [&[0; MARKER_SIZE], LIST.as_bytes(), &[0; MARKER_SIZE]].concat();
        let strings = [&b"\x06go1.24"[..], &[list.len().try_into().unwrap()], &list].concat();
        let data = [&vec![0; padding], MAGIC, &[8, INLINE], &[0; 16], &strings].concat();
        let mut header = [&b"\x7fELF\x02\x01"[..], &[0; 122]].concat();
        for (at, value) in [(32, 64), (54, 56), (56, 1), (64, 1), (68, 6), (72, 128), (80, 4096), (96, data.len())] {
            let bytes = u32::try_from(value).unwrap().to_le_bytes();
            header[at..at + 3].copy_from_slice(&bytes[..3]);
        }
        [header, data].concat()
    }

    fn read(bytes: &[u8]) -> Option<BuildInfo> {
        BuildInfo::read(&mut Stream::new(|| Ok(Box::new(io::Cursor::new(bytes.to_vec())))).unwrap()).unwrap()
    }

    #[test]
    fn a_header_is_found_on_either_side_of_a_piece_but_only_if_it_is_aligned() {
        for padding in [0, PIECE - ALIGNMENT, PIECE] {
            let info = read(&program(padding)).unwrap();
            assert_eq!((&*info.go_version, info.main.unwrap().version), ("go1.24", None));
            assert_eq!(info.dependencies, [GoModule { path: "b.test/q".into(), version: Some("v1.0.0".into()) }]);
        }
        assert_eq!(read(&program(8)), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_truncated_program_is_never_taken_for_one_with_fewer_modules(length in 0..program(0).len()) {
            prop_assert_eq!(read(&program(0)[..length]), None);
        }

        #[test]
        fn damage_to_the_padding_changes_nothing_and_damage_elsewhere_never_panics(
            changes in prop::collection::vec((0..200_usize, prop_oneof![Just(0_u8), Just(255), any::<u8>()]), 1..4),
        ) {
            let mut bytes = program(32);
            for &(at, value) in &changes {
                bytes[at] = value;
            }
            let found = read(&bytes);
            prop_assert!(found == read(&program(32)) || changes.iter().any(|(at, _)| !(128..160).contains(at)));
        }

        #[test]
        fn a_header_of_any_format_with_arbitrary_fields_gives_nothing(
            start in prop::sample::select(vec![
                b"\x7fELF\x01\x02".to_vec(),
                [&b"\xcf\xfa\xed\xfe"[..], &[0; 12], &[2, 0, 0, 0], &[0; 12], &[0x19, 0, 0, 0]].concat(),
                b"\xca\xfe\xba\xbe".to_vec(),
                [&b"MZ"[..], &[0; 58], &[64, 0, 0, 0], b"PE\0\0\0\0\x02\0", &[0; 12], &[32, 0]].concat(),
            ]),
            rest in prop::collection::vec(prop_oneof![4 => Just(0_u8), 1 => Just(255), 1 => any::<u8>()], 0..256),
        ) {
            prop_assert_eq!(read(&[start, rest].concat()), None);
        }
    }
}
