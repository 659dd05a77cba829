//! The rules of `docs/architecture.md` that the compiler does not enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// `path`, and everything below it.
fn tree(path: &Path) -> Vec<PathBuf> {
    let below = if path.is_dir() { entries(path).iter().flat_map(|entry| tree(entry)).collect() } else { Vec::new() };
    [vec![path.to_owned()], below].concat()
}

/// The names that follow `prefix` in the files of a module.
fn names_after(prefix: &str, module: &Path) -> BTreeSet<String> {
    let text: String =
        tree(module).iter().filter(|path| path.is_file()).map(|file| fs::read_to_string(file).unwrap()).collect();
    let name = |rest: &str| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap().to_owned();
    text.split(prefix).skip(1).map(name).collect()
}

/// What each module of `folder` imports by way of `prefix`.
fn imports(folder: &Path, prefix: &str) -> BTreeMap<String, BTreeSet<String>> {
    let name = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    entries(folder).iter().map(|module| (name(module), names_after(prefix, module))).collect()
}

#[test]
fn a_module_imports_only_from_the_groups_above_it() {
    let imports = imports(&source_folder(), "crate::");
    let mut above = BTreeSet::new();
    for group in fs::read_to_string(source_folder().join("lib.rs")).unwrap().replace('\r', "").split("\n\n") {
        let declared = group.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
        let modules: Vec<String> = declared.map(|name| name.trim_end_matches(';').to_owned()).collect();
        for module in &modules {
            let forbidden: Vec<_> = imports[module].difference(&above).filter(|name| *name != module).collect();
            assert!(forbidden.is_empty(), "`{module}` imports {forbidden:?}");
        }
        above.extend(modules);
    }
    assert_eq!(above.len(), imports.len() - 1, "every file except lib.rs is a module");
}

#[test]
fn the_files_of_a_folder_import_each_other_in_one_direction() {
    for folder in tree(&source_folder()).iter().skip(1).filter(|path| path.is_dir()) {
        let mut remaining = imports(folder, "super::");
        while let Some(leaf) = remaining.iter().find(|(_, used)| !used.iter().any(|name| remaining.contains_key(name)))
        {
            remaining.remove(&leaf.0.clone());
        }
        assert!(remaining.is_empty(), "{} has an import cycle: {remaining:?}", folder.display());
    }
}

#[test]
fn only_one_file_asks_whether_this_is_a_dry_run() {
    let files = tree(&source_folder()).into_iter().filter(|path| path.is_file());
    let asks =
        |file: &PathBuf| ["DryRun", "::Execute"].iter().any(|word| fs::read_to_string(file).unwrap().contains(word));
    assert_eq!(files.filter(asks).collect::<Vec<_>>(), [source_folder().join("mode.rs")]);
}
