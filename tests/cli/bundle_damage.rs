//! Split bundles, and bundles that were damaged or changed after `export` wrote them.

use std::fs;

use tar::EntryType;
use testkit::{Release, file_sha256};

use crate::messages::assert_messages;
use crate::scene::Scene;

const PART: usize = 600_000;

/// `b.tar.001` to `b.tar.005`, each smaller than a zip.
fn split_bundle() -> Scene {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").padding(1_400_000));
    scene.sandbox.require(".", &[("acme/widget", "1.0.0")]);
    scene.run("export --split 600kB --output b.tar").success().stderr_has("in 5 parts");
    scene
}

/// Writes `name` with `extra` entries before those of `b.tar`, whose `index.json` goes through `edit`.
fn repack(scene: &Scene, name: &str, extra: &[(&str, EntryType, &str)], edit: fn(String) -> String) {
    let mut builder = tar::Builder::new(Vec::new());
    let mut add = |name: &[u8], kind, target: &str, bytes: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name);
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(kind);
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        builder.append(&header, bytes).unwrap();
    };
    for (name, kind, target) in extra {
        add(name.as_bytes(), *kind, target, if kind.is_file() { b"planted" } else { b"" });
    }
    for entry in tar::Archive::new(fs::File::open(scene.sandbox.path("b.tar")).unwrap()).entries().unwrap() {
        let (mut entry, mut bytes) = (entry.unwrap(), Vec::new());
        std::io::copy(&mut entry, &mut bytes).unwrap();
        if *entry.path_bytes() == *b"index.json" {
            bytes = edit(String::from_utf8(bytes).unwrap()).into();
        }
        add(&entry.path_bytes(), entry.header().entry_type(), "", &bytes);
    }
    scene.sandbox.write(name, builder.into_inner().unwrap());
}

#[test]
fn parts_are_within_the_size_limit_and_join_into_the_complete_bundle() {
    let scene = split_bundle();
    let parts: Vec<_> =
        (1..=5).map(|number| fs::read(scene.sandbox.path(&format!("b.tar.00{number}"))).unwrap()).collect();
    assert!(parts.iter().all(|part| part.len() <= PART));
    scene.run("export --output whole.tar").success();
    let sum = file_sha256(scene.sandbox.path("whole.tar"));
    assert_eq!(testkit::digest(&parts.concat()), format!("sha256:{sum}"));

    assert_messages!(scene.run("import b.tar.002 --to STORE").exits(2), @"error: `b.tar.002`: this is not the first part of the bundle; pass the first, `b.tar.001`");
    scene.run(&format!("import b.tar.001 --sha256 {sum} --to STORE")).success();
    scene.registry.assert_whole("mirror/acme/widget");

    scene.sandbox.sh("cat b.tar.0* >sent.tar").success();
    scene.run("export --since sent.tar --split 600kB --output b.tar").success();
    assert_eq!(scene.sandbox.sh("ls b.tar*").stdout, "b.tar.001\n");
}

#[test]
fn a_missing_truncated_damaged_or_unrelated_part_is_named() {
    let scene = split_bundle();
    scene.origin.add(&Release::new("acme/other", "1.0.0").padding(1_450_000));
    scene.sandbox.require("other", &[("acme/other", "1.0.0")]);
    scene.run("export other --split 600kB --output other.tar").success();
    let sum = scene.run("export versions.tf --json --output whole.tar").success().json()["output"]["sha256"].clone();

    for number in 1..=5 {
        let name = format!("b.tar.00{number}");
        let good = fs::read(scene.sandbox.path(&name)).unwrap();
        let mut flipped = good.clone();
        flipped[good.len() / 2] ^= 1;
        let foreign = fs::read(scene.sandbox.path(&format!("other.tar.00{number}"))).unwrap();
        for (fault, bytes, codes) in [
            ("missing", None, 2..=2),
            ("empty", Some(Vec::new()), 2..=2),
            ("cut", Some(good[..good.len() - 5000].to_vec()), 2..=2),
            ("damaged", Some(flipped), 3..=3),
            ("foreign", Some(foreign), 2..=3),
        ] {
            bytes.map_or_else(|| scene.sandbox.remove(&name), |bytes| drop(scene.sandbox.write(&name, bytes)));
            for check in [String::new(), format!("--sha256 {}", sum.as_str().unwrap())] {
                let run = scene.run(&format!("import b.tar.001 {check} --to ./inside-{number}-{fault}"));
                assert!(codes.contains(&run.code.unwrap()) && run.stderr.contains(&name), "{name} is {fault}\n{run}");
                assert!(run.stderr.matches("b.tar.00").count() <= 3, "{name} is {fault}\n{run}");
            }
        }
        scene.sandbox.write(&name, good);
    }
}

#[test]
fn a_damaged_zip_gets_no_tag_and_a_good_copy_finishes_the_job() {
    let scene = split_bundle();
    let good = fs::read(scene.sandbox.path("b.tar.002")).unwrap();
    scene.sandbox.write("b.tar.002", vec![0; PART]);
    assert_messages!(scene.run("import b.tar.001 --to STORE").exits(3), @"
    error: registry.opentofu.org/acme/widget 1.0.0: `b.tar.002` is damaged: expected sha256:[SHA256], found sha256:[SHA256]
      hint: the checksum does not match, so the data was not used; download or copy it again, and if the result is the same, ask whoever provides it
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    assert!(scene.registry.tags("mirror/acme/widget").is_empty());
    scene.sandbox.write("b.tar.002", good);
    scene.run("import b.tar.001 --to STORE").success();
    scene.registry.assert_whole("mirror/acme/widget");
}

#[test]
fn a_file_that_is_not_a_supported_bundle_is_rejected_with_the_reason() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.run("export --output b.tar").success();
    repack(&scene, "newer.tar", &[], |index| index.replace(r#"format":"1""#, r#"format":"3""#));
    repack(&scene, "renamed.tar", &[], |index| index.replace("1.0.0", "1.0.1"));
    let others = "gzip -k b.tar; head -c 5000 b.tar > cut.tar; : > empty.tar; tar -cf files.tar versions.tf
                  echo '{\"manifests\": []}' > index.json; tar -cf image.tar index.json";
    scene.sandbox.sh(others).success();
    let mut runs = Vec::new();
    for (name, code) in [
        ("newer.tar", 2),
        ("renamed.tar", 3),
        ("b.tar.gz", 2),
        ("cut.tar", 2),
        ("empty.tar", 2),
        ("files.tar", 2),
        ("image.tar", 2),
    ] {
        runs.push(scene.run(&format!("import {name} --to STORE")).exits(code).stderr_has(name));
    }
    assert_messages!(runs, @"
    $ tofumirror import newer.tar --to localhost:[PORT]/mirror
    error: `newer.tar`: the bundle has format 3, but this version reads only formats 1 and 2; use a newer tofumirror

    $ tofumirror import renamed.tar --to localhost:[PORT]/mirror
    error: `renamed.tar` is damaged, or belongs to another bundle
      hint: the checksum does not match, so the data was not used; download or copy it again, and if the result is the same, ask whoever provides it

    $ tofumirror import b.tar.gz --to localhost:[PORT]/mirror
    error: `b.tar.gz`: not a bundle; expected an uncompressed tar written by `export`

    $ tofumirror import cut.tar --to localhost:[PORT]/mirror
    error: `cut.tar`: the file is truncated or belongs to another bundle; copy it again

    $ tofumirror import empty.tar --to localhost:[PORT]/mirror
    error: `empty.tar`: not a bundle; expected an uncompressed tar written by `export`

    $ tofumirror import files.tar --to localhost:[PORT]/mirror
    error: `files.tar`: not a bundle: its `index.json` is missing or larger than 32 MiB

    $ tofumirror import image.tar --to localhost:[PORT]/mirror
    error: `image.tar` contains no provider or module
      hint: write a bundle with `tofumirror export --output FILE`
    ");
    assert!(scene.registry.repositories().is_empty());
}

#[test]
fn entry_names_and_links_cannot_write_to_the_disk() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.run("export --output b.tar").success();
    let outside = scene.sandbox.write("outside/kept", "as it was");
    let (kept, folder) = (outside.to_str().unwrap(), outside.parent().unwrap().to_str().unwrap());
    let extra = [
        ("../outside/planted", EntryType::Regular, ""),
        ("blobs/sha256/../../../outside/planted", EntryType::Regular, ""),
        (kept, EntryType::Regular, ""),
        ("door", EntryType::Symlink, folder),
        ("door/planted", EntryType::Regular, ""),
        ("index.json", EntryType::Link, kept),
    ];
    repack(&scene, "hostile.tar", &extra, |index| index);
    scene.run("import hostile.tar --to ./inside").success();
    scene.run("verify --deep --from ./inside").success();
    assert_eq!(scene.sandbox.sh("find . -name planted -o -name door; cat outside/*").stdout, "as it was");
}

#[test]
fn a_bundle_that_was_unpacked_and_packed_again_still_imports() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let digests = scene.run("export --json --output b.tar").success().column("digest");
    scene.sandbox.sh("mkdir scanned; tar -xf b.tar -C scanned; tar --format=pax -cf again.tar -C scanned .").success();
    assert_eq!(scene.run("import again.tar --json --to STORE").success().column("digest"), digests);
    assert_eq!(scene.run("list --json --from ./scanned").success().column("digest"), digests);
}
