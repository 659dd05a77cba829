//! `Layout::preview` reads what `Layout::create` would, and changes nothing.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tofumirror_oci::{Digest, Layout, Manifest};

use crate::samples::{REPOSITORY, content, describe, digest_of, push_artifact, tags, unnamed};

/// Each file with its bytes, and each folder.
fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut entries = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            entries.extend(snapshot(&path));
        }
        entries.insert(path.clone(), fs::read(path).ok());
    }
    entries
}

/// A layout with one tagged artifact, and without our own working files, as another program would leave it.
async fn one_artifact() -> (TempDir, Manifest) {
    let folder = tempfile::tempdir().unwrap();
    let repository = Layout::create(folder.path()).unwrap().repository(REPOSITORY.to_owned());
    let manifest = push_artifact(&*repository, "layer").await;
    assert!(repository.tag("1.0.0", &manifest, None).await.unwrap());
    fs::remove_file(folder.path().join("index.lock")).unwrap();
    fs::remove_dir_all(folder.path().join("ingest")).unwrap();
    (folder, manifest)
}

/// Whether the layout has the catalog entry, the listed tag, the tagged manifest, the manifest and the layer.
async fn observe(layout: &Layout, manifest: &Manifest) -> [bool; 5] {
    let repository = layout.repository(REPOSITORY.to_owned());
    [
        layout.catalog().unwrap().contains_key(REPOSITORY),
        tags(&*repository).await == ["1.0.0"],
        digest_of(&*repository, "1.0.0").await.is_some(),
        repository.manifest(manifest.digest()).await.unwrap().is_some(),
        repository.has_blob(&manifest.document().layers()[0]).await.unwrap(),
    ]
}

#[tokio::test]
async fn damage_reads_as_it_will_in_the_real_run() {
    let blob = |digest: Digest| format!("blobs/sha256/{}", digest.hex());
    let (_, manifest) = one_artifact().await;
    let cases = [
        ("oci-layout".to_owned(), [true; 5]),
        ("index.json".to_owned(), [true; 5]),
        (blob(manifest.digest()), [true, true, false, false, true]),
        (blob(Digest::of(b"layer")), [true, true, true, true, false]),
    ];
    for (file, expected) in cases {
        // The last has the size of the layer, so only hashing can tell.
        for replacement in [None, Some(""), Some("wrong")] {
            let (folder, _) = one_artifact().await;
            let (root, path) = (folder.path(), folder.path().join(&file));
            replacement.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
            let before = snapshot(root);
            assert_eq!(
                observe(&Layout::preview(root, unnamed).unwrap(), &manifest).await,
                expected,
                "{file} {replacement:?}"
            );
            assert_eq!(snapshot(root), before, "{file} {replacement:?}");
            assert_eq!(observe(&Layout::create(root).unwrap(), &manifest).await, expected, "{file} {replacement:?}");
        }
    }
}

#[tokio::test]
async fn an_absent_layout_is_empty_and_is_not_created() {
    let (folder, manifest) = one_artifact().await;
    let root = folder.path().join("absent/layout");
    assert_eq!(observe(&Layout::preview(&root, unnamed).unwrap(), &manifest).await, [false; 5]);
    assert!(!folder.path().join("absent").exists());
}

#[tokio::test]
async fn a_folder_with_other_files_gives_the_error_of_the_real_run() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("main.tf"), "").unwrap();
    let error = Layout::preview(folder.path(), unnamed).map(drop).unwrap_err();
    assert_eq!(error.to_string(), Layout::create(folder.path()).err().unwrap().to_string());
}

#[tokio::test]
async fn every_write_is_refused_and_leaves_no_file() {
    let (folder, manifest) = one_artifact().await;
    // A blob that no tag refers to, which a sweep would remove.
    fs::write(Layout::open(folder.path(), unnamed).blob_path(Digest::of(b"unused")), "unused").unwrap();
    let before = snapshot(folder.path());
    for layout in [Layout::preview(folder.path(), unnamed).unwrap(), Layout::open(folder.path(), unnamed)] {
        let repository = layout.repository(REPOSITORY.to_owned());
        let errors = [
            repository.push_blob(&describe(b"new"), content(b"new")).await.err(),
            repository.push_manifest(&Manifest::index(None, Vec::new(), [].into()).unwrap()).await.err(),
            repository.tag("2.0.0", &manifest, None).await.err(),
            repository.delete(Some("1.0.0"), manifest.digest()).await.err(),
            layout.write_note(manifest.digest(), b"note").err(),
            layout.sweep().err(),
            layout.ingest().err(),
        ];
        for error in errors {
            assert!(error.unwrap().to_string().contains("open for reading only"));
        }
        assert_eq!(snapshot(folder.path()), before);
    }
}
