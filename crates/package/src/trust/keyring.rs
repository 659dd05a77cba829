//! Reads armored public keys as leniently as tofu and Terraform do.

use std::io;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use pgp::composed::{Deserializable, SignedPublicKey};
use pgp::packet::PacketParser;
use pgp::types::Tag;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// The keys of the first block in `armor`, of which there is at least one. The error says why there is none.
pub(super) fn read(armor: &str) -> Result<Vec<SignedPublicKey>, String> {
    let packets = readable_packets(&decode(armor)?);
    let keys = SignedPublicKey::from_bytes_many(&packets[..]).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    Some(keys.map_err(|error| error.to_string())?)
        .filter(|keys| !keys.is_empty())
        .ok_or_else(|| "its algorithm is unsupported, or it is damaged".to_owned())
}

/// The armor in a form that every client reads. We accept more forms than they do.
pub fn usual_armor(armor: &str) -> String {
    const BEGIN: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
    const END: &str = "-----END PGP PUBLIC KEY BLOCK-----";
    let is_tidy = armor.lines().all(|line| line == line.trim()) && armor.trim_end().lines().any(str::is_empty);
    match decode(armor) {
        Ok(bytes) if !(is_tidy && armor.starts_with(BEGIN) && armor.contains(END)) => {
            let lines: Vec<_> = bytes.chunks(48).map(|line| BASE64.encode(line)).collect();
            format!("{BEGIN}\n\n{}\n{END}\n", lines.join("\n"))
        }
        _ => armor.to_owned(),
    }
}

/// Space around a line, the headers, the checksum and the last line make no difference.
fn decode(armor: &str) -> Result<Vec<u8>, String> {
    let lines = armor.trim_start_matches('\u{feff}').lines().map(str::trim);
    let mut lines = lines.skip_while(|line| !line.starts_with("-----BEGIN "));
    lines.next().ok_or("it has no `BEGIN` line")?;
    let is_end = |line: &str| line.starts_with("-----") || (line.len() == 5 && line.starts_with('='));
    let body: String = lines.skip_while(|line| line.contains(':')).take_while(|line| !is_end(line)).collect();
    BASE64.decode(body).map_err(|_| "its text is not base64".to_owned())
}

/// Leaves out each key, subkey or photo that cannot be parsed, with all that belongs to it.
///
/// That takes no power from a revocation, since what it revokes is gone too.
fn readable_packets(mut rest: &[u8]) -> Vec<u8> {
    let (mut kept, mut has_key, mut has_part) = (Vec::new(), false, false);
    while let Some((tag, packet)) = next_packet(&mut rest) {
        let is_readable = || matches!(PacketParser::new(packet).next(), Some(Ok(_)));
        match tag {
            Tag::PublicKey => (has_key, has_part) = (is_readable(), true),
            Tag::PublicSubkey | Tag::UserId | Tag::UserAttribute => has_part = is_readable(),
            Tag::Signature => {}
            _ => continue,
        }
        if has_key && has_part {
            kept.extend(packet);
        }
    }
    kept
}

fn next_packet<'a>(rest: &mut &'a [u8]) -> Option<(Tag, &'a [u8])> {
    let all = *rest;
    let tag = {
        let mut body = PacketParser::new(&mut *rest).next_owned()?.ok()?;
        io::copy(&mut body, &mut io::sink()).ok()?;
        body.packet_header().tag()
    };
    Some((tag, &all[..all.len() - rest.len()]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn armor_is_read_back_however_its_lines_are_laid_out(
            bytes: Vec<u8>,
            width in (2_usize..20).prop_map(|groups| groups * 4),
            end in "[ \t]{0,2}\r?\n {0,2}",
            headers in "(Comment: a\n){0,2}\n?",
            last in "(=AAAA\n)?(-----END PGP PUBLIC KEY BLOCK-----)?",
        ) {
            let text = BASE64.encode(&bytes);
            let lines: Vec<_> = text.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
            let body = lines.join(&end) + &end;
            let armor = format!("Text\n-----BEGIN PGP PUBLIC KEY BLOCK-----{end}{headers}{body}{last}");
            prop_assert_eq!(decode(&armor), Ok(bytes));
            prop_assert!(read(&armor).is_err());
        }
    }
}
