//! What is reported as written is on the disk. strace shows each sync, and its order among the renames.

use std::path::{Path, PathBuf};

use testkit::files_below;

use crate::scene::Scene;

#[derive(Debug, PartialEq)]
enum Call {
    Sync(PathBuf),
    Rename(PathBuf, PathBuf),
}

struct Trace(Vec<Call>);

impl Trace {
    fn of(scene: &Scene, arguments: &str) -> Self {
        let strace = "-f -y -s 4096 -e trace=fsync,fdatasync,rename,renameat,renameat2 -o trace tofumirror";
        scene.sandbox.run("strace", &format!("{strace} {}", arguments.replace("STORE", &scene.store()))).success();
        let absolute = |path: &str| scene.sandbox.path(path).components().collect::<PathBuf>();
        let call = |line: &str| match line.split('"').collect::<Vec<_>>()[..] {
            [_, from, _, to, _] => Some(Call::Rename(absolute(from), absolute(to))),
            _ => Some(Call::Sync(line.split_once("sync(")?.1.split(['<', '>']).nth(1)?.into())),
        };
        Self(scene.sandbox.read("trace").lines().filter_map(call).collect())
    }

    /// Whether, after the first `count` calls, the bytes at `path` are synced, under this name or an earlier one.
    fn has_synced(&self, path: &Path, count: usize) -> bool {
        let mut path = path.to_owned();
        for call in self.0[..count].iter().rev() {
            match call {
                Call::Sync(synced) if *synced == path => return true,
                Call::Rename(from, to) if path.starts_with(to) => {
                    path = from.join(path.strip_prefix(to).unwrap()).components().collect();
                }
                _ => {}
            }
        }
        false
    }

    fn last_rename(&self, path: &Path) -> Option<usize> {
        self.0.iter().rposition(|call| matches!(call, Call::Rename(_, to) if to == path))
    }

    /// Asserts that the file's bytes and its name have been synced by the first `count` calls.
    #[track_caller]
    fn assert_durable(&self, file: &Path, count: usize) {
        let (folder, since) = (file.parent().unwrap(), self.last_rename(file));
        let has_name = since.map_or_else(
            || self.has_synced(folder, count),
            |since| self.0[since..count].contains(&Call::Sync(folder.to_owned())),
        );
        assert!(self.has_synced(file, count) && has_name, "{} is not synced: {:#?}", file.display(), self.0);
    }

    #[track_caller]
    fn assert_all_durable(&self, scene: &Scene, folder: &str) {
        let folder = scene.sandbox.path(folder);
        let files = files_below(&folder);
        assert!(!files.is_empty());
        for file in files {
            self.assert_durable(&folder.join(file), self.0.len());
        }
    }
}

#[test]
fn a_stores_blobs_are_synced_before_the_tag_that_refers_to_them() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.run("export --output b.tar --layout elsewhere").success();
    for (command, store) in
        [("import b.tar --to ./a/store", "a/store"), ("publish --to ./b", "b"), ("build --layout c", "c")]
    {
        let (trace, root) = (Trace::of(&scene, command), scene.sandbox.path(store));
        let tagging = trace.last_rename(&root.join("index.json")).unwrap();
        let blobs = files_below(&root.join("blobs"));
        assert_eq!(blobs.len(), 6);
        for blob in blobs {
            trace.assert_durable(&root.join("blobs").join(blob), tagging);
        }
        assert!(trace.has_synced(&root.join("index.json"), tagging + 1));
        for name in ["index.json", "oci-layout", "tags.jsonl", "blobs", ""] {
            trace.assert_durable(&root.join(name).components().collect::<PathBuf>(), trace.0.len());
        }
    }
}

#[test]
fn the_cache_is_not_synced_until_build_makes_it_the_result() {
    let scene = Scene::widgets(&["1.0.0"]);
    let trace = Trace::of(&scene, "publish --to STORE");
    assert!(!trace.0.is_empty() && trace.0.iter().all(|call| matches!(call, Call::Rename(..))), "{:#?}", trace.0);
    Trace::of(&scene, "build").assert_all_durable(&scene, ".tofumirror/blobs");
}

#[test]
fn bundles_filesystem_mirrors_and_lock_files_are_synced() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    for (command, folder) in [
        ("export --output whole/b.tar", "whole"),
        ("export --output split/b.tar --split 5kB", "split"),
        ("export --format filesystem-mirror --output new", "new"),
        ("export --format filesystem-mirror --output existing", "existing"),
    ] {
        std::fs::create_dir_all(scene.sandbox.path("existing")).unwrap();
        Trace::of(&scene, command).assert_all_durable(&scene, folder);
    }
    let trace = Trace::of(&scene, "lock versions.tf --from STORE");
    trace.assert_durable(&scene.sandbox.path(".terraform.lock.hcl"), trace.0.len());
}
