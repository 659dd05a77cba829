//! The inputs of each release still give the bytes that it stored, so digests and checksums stay valid.
//!
//! The scripts here use today's commands, and change with them. `output.rs` does the same for the last release.

use std::fs;
use std::path::Path;

use testkit::{Replay, files_below};

use super::{FIRST, Fixture, SECOND};

/// A layout's other files are a cache and a lock, and a listing may gain fields.
fn pinned_files(written: &Path) -> Vec<String> {
    let is_pinned = |name: &String| match name.strip_prefix("layout/") {
        Some(name) => name.starts_with("blobs/") || ["index.json", "oci-layout"].contains(&name),
        None => name != "list.json",
    };
    files_below(written).into_iter().filter(is_pinned).collect()
}

/// The sandbox's `written/` has the same files as the fixture's.
#[track_caller]
pub(super) fn assert_same_bytes(fixture: Fixture, replay: &Replay) {
    let (released, current) = (fixture.path("written"), replay.sandbox.path("written"));
    let mut files = pinned_files(&released);
    assert_eq!(pinned_files(&current), files);
    files.retain(|name| fs::read(released.join(name)).unwrap() != fs::read(current.join(name)).unwrap());
    assert!(files.is_empty(), "these files have other bytes than the release wrote: {files:#?}");
}

#[track_caller]
fn assert_reproduces(fixture: Fixture, script: &str) {
    let replay = fixture.start();
    replay.sandbox.sh(&format!("mkdir written\n{script}")).success();
    assert_same_bytes(fixture, &replay);
}

#[test]
fn providers_and_registry_modules_are_reproduced() {
    assert_reproduces(
        FIRST,
        "tofumirror build first second --modules --layout written/layout
        tofumirror export first --modules --output written/base.tar
        tofumirror export first second --modules --since written/base.tar --output written/delta.tar
        tofumirror export first second --modules --split 16kB --output written/split.tar
        tofumirror publish second --to registry.example.com/mirror
        tofumirror lock app --from registry.example.com/mirror
        cp app/.terraform.lock.hcl written/lock.hcl",
    );
}

#[test]
fn git_modules_and_tofu_are_reproduced() {
    assert_reproduces(
        SECOND,
        r#"export GIT_AUTHOR_DATE=2020-01-01T00:00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
        net=repositories/acme/net.git
        git init -q -b main $net
        echo 'output "name" { value = "net" }' >$net/main.tf
        git -C $net add .
        git -C $net -c user.name=Publisher -c user.email=publisher@example.com commit -q -m Release
        git -C $net tag v1.0.0
        tofumirror release provider acme/widget provider/1.0.0 --signing-key publisher.asc --to ./written/layout
        export TOFUMIRROR_SETTINGS=settings/tofumirror.hcl
        tofumirror publish estate --platform linux_amd64 --to ./written/layout
        tofumirror export --platform all --from ./written/layout --output written/all.tar"#,
    );
}
