//! A provider's zip is tagged only if tofu can unpack it.

use std::fs;
use std::io::{Cursor, Write};

use testkit::{Release, file_sha256};
use zip::write::SimpleFileOptions;

use crate::messages::assert_messages;
use crate::scene::Scene;

const PROGRAM: &str = "terraform-provider-widget_v1";
const ZIP: &str = "terraform-provider-widget_1.0.0_linux_amd64.zip";
const CENTRAL: &[u8] = b"PK\x01\x02";
const DESCRIPTOR: &[u8] = b"PK\x07\x08";
/// Enough for the zip to be inflated while it downloads.
const LARGE: usize = 2_200_000;

/// The program comes first. A streamed zip has data descriptors.
fn zip_of(size: usize, streamed: bool) -> Vec<u8> {
    fn fill<W: Write + std::io::Seek>(mut zip: zip::ZipWriter<W>, size: usize) -> W {
        let mut state = 1_u32;
        let noise = std::iter::repeat_with(|| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            state.to_be_bytes()[0]
        });
        zip.start_file(PROGRAM, SimpleFileOptions::default().unix_permissions(0o755)).unwrap();
        zip.write_all(&noise.take(size).collect::<Vec<_>>()).unwrap();
        zip.start_file(PROGRAM.replace("v1", "v2"), SimpleFileOptions::default()).unwrap();
        zip.finish().unwrap()
    }
    if streamed {
        fill(zip::ZipWriter::new_stream(Vec::new()), size).into_inner()
    } else {
        fill(zip::ZipWriter::new(Cursor::new(Vec::new())), size).into_inner()
    }
}

/// The bytes from `offset` in the first record with this signature.
fn field<'a>(zip: &'a mut [u8], signature: &[u8], offset: usize) -> &'a mut [u8] {
    let record = zip.windows(signature.len()).position(|bytes| bytes == signature).unwrap();
    &mut zip[record + offset..]
}

#[test]
fn a_zip_is_tagged_exactly_if_tofu_can_unpack_it() {
    type Edit = fn(&mut [u8]);
    let cases: [(bool, Edit, Option<&str>); 10] = [
        (true, |_| {}, None),
        (false, |zip| field(zip, CENTRAL, 16)[..4].fill(0), None),
        (true, |zip| field(zip, DESCRIPTOR, 8)[0] ^= 1, None),
        (false, |zip| field(zip, CENTRAL, 16)[0] ^= 1, Some("CRC-32")),
        (true, |zip| field(zip, CENTRAL, 16)[..4].fill(0), Some("CRC-32")),
        (true, |zip| field(zip, DESCRIPTOR, 4)[0] ^= 1, Some("CRC-32")),
        (false, |zip| field(zip, CENTRAL, 24)[0] ^= 1, Some("does not have the size")),
        (false, |zip| field(zip, CENTRAL, 20)[0] -= 1, Some("cannot be read")),
        (false, |zip| field(zip, CENTRAL, 10)[0] = 12, Some("a method other than Deflate")),
        (
            false,
            |zip| {
                // The damaged entry is followed by a sound one of the same name.
                field(zip, CENTRAL, 16)[0] ^= 1;
                field(zip, CENTRAL, 46 + PROGRAM.len() - 1)[0] = b'2';
            },
            Some("CRC-32"),
        ),
    ];
    let scene = Scene::with(&[]);
    scene.sandbox.require(".", &[("acme/widget", "1.0.0")]);
    for (size, streamed) in [(100, false), (100, true), (LARGE, false), (LARGE, true)] {
        let sound = zip_of(size, streamed);
        for (number, (_, edit, fault)) in cases.iter().enumerate().filter(|(_, case)| case.0 == streamed) {
            let (mut zip, prefix) = (sound.clone(), format!("z{size}-{number}"));
            edit(&mut zip);
            scene.sandbox.write(&format!("{prefix}/registry.opentofu.org/acme/widget/{ZIP}"), zip);
            let init = scene.sandbox.sh(&format!("rm -rf .terraform*; tofu init -plugin-dir {prefix}"));
            assert_eq!(init.code == Some(0), fault.is_none(), "{prefix}: {init}");
            let run = scene.run(&format!("publish --from ./{prefix} --to STORE/{prefix}"));
            match fault {
                Some(fault) => run.exits(1).stderr_has("is not a usable zip").stderr_has(fault),
                None => run.success(),
            };
            assert_eq!(scene.registry.tags(&format!("mirror/{prefix}/acme/widget")).is_empty(), fault.is_some());
        }
    }
}

#[test]
fn a_signed_zip_with_a_wrong_crc_is_refused_even_if_an_earlier_release_cached_it() {
    let scene = Scene::with(&[]);
    scene.sandbox.require(".", &[("acme/widget", "1.0.0")]);
    let mut zip = zip_of(LARGE, false);
    field(&mut zip, CENTRAL, 16)[0] ^= 1;
    let sha256 = file_sha256(scene.sandbox.write(&format!("dist/{ZIP}"), &zip));
    let (sums, key) = (format!("{sha256}  {ZIP}\n"), Release::publisher());
    scene.sandbox.write("dist/widget_SHA256SUMS", &sums);
    scene.sandbox.write("dist/widget_SHA256SUMS.sig", key.sign(sums.as_bytes()));
    scene.origin.add_stored("acme/widget", "1.0.0", &scene.sandbox.path("dist"), &key.armor());
    let publish = "publish --platform linux_amd64 --to STORE";
    assert_messages!(scene.run("release provider acme/widget dist --to STORE").exits(1), @r#"
    warning: registry.opentofu.org/acme/widget 1.0.0: this copy of the release is unsigned: no signing key was given
    error: registry.opentofu.org/acme/widget 1.0.0: `terraform-provider-widget_1.0.0_linux_amd64.zip` is not a usable zip: its entry "terraform-provider-widget_v1" does not match its CRC-32 checksum
    publishing to `localhost:[PORT]/mirror`
    1 failed
    "#);
    assert_messages!(scene.run(publish).exits(1), @r#"
    error: registry.opentofu.org/acme/widget 1.0.0: `terraform-provider-widget_1.0.0_linux_amd64.zip` is not a usable zip: its entry "terraform-provider-widget_v1" does not match its CRC-32 checksum
    publishing to `localhost:[PORT]/mirror`
    1 failed
    "#);

    // A note that claims the zip is sound gets it into the cache. Then it becomes a note as they used to be written.
    let note = scene.sandbox.path(&format!("~/.cache/tofumirror/notes/{sha256}"));
    let write_note = |checks: &str| {
        let text = format!(r#"{{"h1":"{0}","archive":"{0}"{checks}}}"#, crate::widget::FALSE_H1);
        fs::create_dir_all(note.parent().unwrap()).unwrap();
        fs::write(&note, format!("{}\n{text}", testkit::digest(text.as_bytes()))).unwrap();
    };
    write_note(r#","checks":1000"#);
    scene.run("build --platform linux_amd64").success();
    write_note("");
    assert_messages!(scene.run(publish).exits(1), @r#"
    error: registry.opentofu.org/acme/widget 1.0.0: `terraform-provider-widget_1.0.0_linux_amd64.zip` is not a usable zip: its entry "terraform-provider-widget_v1" does not match its CRC-32 checksum
    publishing to `localhost:[PORT]/mirror`
    1 failed
    "#);
    let run = scene.run("verify --deep --platform linux_amd64 --from ./.tofumirror --layout other").exits(1);
    assert_messages!(run, @r#"
    error: registry.opentofu.org/acme/widget 1.0.0: acme/widget 1.0.0 linux_amd64 is not a usable zip: its entry "terraform-provider-widget_v1" does not match its CRC-32 checksum
    1 failed
    "#);
    assert!(scene.registry.tags("mirror/acme/widget").is_empty());
}

#[test]
fn unusual_names_and_attributes_give_tofus_hash_or_its_refusal() {
    type Edit = fn(&mut Vec<u8>);
    fn second(zip: &mut [u8]) -> &mut [u8] {
        field(field(zip, CENTRAL, 4), CENTRAL, 0)
    }
    let long = "a".repeat(300);
    let cases: [(&str, &str, Edit, Option<&str>); 7] = [
        (PROGRAM, "docs", |zip| (second(zip)[5], second(zip)[38], second(zip)[41]) = (11, 0x10, 0), None),
        (PROGRAM, "docs", |zip| (second(zip)[5], second(zip)[41]) = (0, 0x41), None),
        (PROGRAM, "docs_", |zip| second(zip)[50] = b'/', None),
        // The extra field becomes a Unicode Path field for the name `e`.
        (PROGRAM, "e", |zip| second(zip)[47..49].copy_from_slice(b"up"), None),
        (PROGRAM, "b", |zip| field(zip, b"PK\x05\x06", 8)[..4].copy_from_slice(&[1, 0, 1, 0]), Some("more entries")),
        (PROGRAM, &long, |_| {}, Some("too long")),
        ("dist/terraform-provider-widget", "b", |_| {}, Some("at its top level")),
    ];
    let scene = Scene::with(&[]);
    scene.sandbox.require(".", &[("acme/widget", "1.0.0")]);
    for (number, (program, other, edit, fault)) in cases.into_iter().enumerate() {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file(program, SimpleFileOptions::default().unix_permissions(0o755)).unwrap();
        let mut options = zip::write::FullFileOptions::default();
        options
            .add_extra_field(0x7777, [&[1][..], &0xefda_7a5a_u32.to_le_bytes(), "é".as_bytes()].concat(), true)
            .unwrap();
        zip.start_file(other, options).and_then(|()| Ok(zip.write_all(b"text")?)).unwrap();
        let mut zip = zip.finish().unwrap().into_inner();
        edit(&mut zip);
        scene.sandbox.write(&format!("m{number}/registry.opentofu.org/acme/widget/{ZIP}"), zip);
        let init = scene.sandbox.sh(&format!("rm -rf .terraform*; tofu init -plugin-dir m{number}"));
        assert_eq!(init.code == Some(0), fault.is_none(), "{number}: {init}");
        let publish = scene.run(&format!("publish --from ./m{number} --to STORE/{number}"));
        if let Some(fault) = fault {
            publish.exits(1).stderr_has(fault);
        } else {
            let index = scene.registry.manifest(&format!("mirror/{number}/acme/widget"), "1.0.0");
            let h1 = index["manifests"][0]["annotations"]["dev.tofumirror.h1"].as_str().unwrap().to_owned();
            assert!(scene.sandbox.read(".terraform.lock.hcl").contains(&h1), "{number}");
        }
    }
}
