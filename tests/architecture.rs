//! The rules of `docs/architecture.md` that the compiler does not enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Those whose `lib.rs` lists their modules in groups.
const LAYERED: [&str; 6] = ["estate", "git", "logins", "mirror", "package", "serve"];
const LIBRARIES: [&str; 9] = ["estate", "git", "logins", "mirror", "model", "net", "oci", "package", "serve"];

fn crate_folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(name)
}

fn source_files(name: &str) -> Vec<PathBuf> {
    tree(&crate_folder(name).join("src")).into_iter().filter(|path| path.is_file()).collect()
}

/// The names in the `[dependencies]` of a crate.
fn dependencies(name: &str) -> BTreeSet<String> {
    let manifest = fs::read_to_string(crate_folder(name).join("Cargo.toml")).unwrap();
    let lines =
        manifest.lines().skip_while(|line| *line != "[dependencies]").skip(1).take_while(|line| !line.is_empty());
    lines.map(|line| line.split(['.', ' ']).next().unwrap().to_owned()).collect()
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
    let names = |rest: &str| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').map(|item| name(item.trim())).collect(),
        None => vec![name(rest)],
    };
    text.split(prefix).skip(1).flat_map(names).collect()
}

/// What each module of `folder` imports by way of `prefix`.
fn imports(folder: &Path, prefix: &str) -> BTreeMap<String, BTreeSet<String>> {
    let name = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    entries(folder).iter().map(|module| (name(module), names_after(prefix, module))).collect()
}

#[test]
fn a_module_imports_only_from_the_groups_above_it() {
    for name in LAYERED {
        check_groups(&crate_folder(name).join("src"));
    }
}

fn check_groups(source: &Path) {
    let imports = imports(source, "crate::");
    let mut above = BTreeSet::new();
    for group in fs::read_to_string(source.join("lib.rs")).unwrap().replace('\r', "").split("\n\n") {
        let declared = group.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
        let modules: Vec<String> = declared.map(|name| name.trim_end_matches(';').to_owned()).collect();
        for module in &modules {
            let forbidden: Vec<_> = imports[module].difference(&above).filter(|name| *name != module).collect();
            assert!(forbidden.is_empty(), "`{module}` in {} imports {forbidden:?}", source.display());
        }
        above.extend(modules);
    }
    assert_eq!(above.len(), imports.len() - 1, "every file except lib.rs is a module");
}

#[test]
fn the_files_of_a_folder_import_each_other_in_one_direction() {
    let paths = LAYERED.iter().flat_map(|name| tree(&crate_folder(name).join("src")).split_off(1));
    for folder in paths.filter(|path| path.is_dir()) {
        let mut remaining = imports(&folder, "super::");
        while let Some(leaf) = remaining.iter().find(|(_, used)| !used.iter().any(|name| remaining.contains_key(name)))
        {
            remaining.remove(&leaf.0.clone());
        }
        assert!(remaining.is_empty(), "{} has an import cycle: {remaining:?}", folder.display());
    }
}

#[test]
fn only_one_file_asks_whether_this_is_a_dry_run() {
    let files = source_files("mirror").into_iter();
    let asks =
        |file: &PathBuf| ["DryRun", "::Execute"].iter().any(|word| fs::read_to_string(file).unwrap().contains(word));
    assert_eq!(files.filter(asks).collect::<Vec<_>>(), [crate_folder("mirror").join("src/mode.rs")]);
}

#[test]
fn the_table_of_crates_says_which_each_uses() {
    let page = fs::read_to_string(crate_folder("cli").join("../../docs/architecture.md")).unwrap();
    for name in LIBRARIES {
        let row = page.lines().find(|line| line.starts_with(&format!("| `{name}` |"))).unwrap();
        let stated: BTreeSet<_> =
            row.split('|').nth(3).unwrap().split('`').skip(1).step_by(2).map(str::to_owned).collect();
        assert_eq!(stated, &dependencies(name) & &LIBRARIES.map(str::to_owned).into(), "{name}");
    }
}

#[test]
fn the_estate_has_no_network_and_runs_no_program() {
    for name in ["estate", "model"] {
        assert!(
            dependencies(name).is_disjoint(&["net", "oci", "git", "reqwest", "tokio"].map(str::to_owned).into()),
            "{name}"
        );
        assert_eq!(lines_with(&["std::net::Tcp", "std::process"], name), Vec::<String>::new());
    }
}

#[test]
fn only_the_program_names_a_flag_or_reads_a_variable() {
    for name in LIBRARIES {
        assert_eq!(lines_with(&["`--", " --modules", "env::var"], name), Vec::<String>::new());
    }
    assert!(!lines_with(&["`--"], "cli").is_empty());
}

/// The lines of a crate's code, other than comments, that have any of `words`.
fn lines_with(words: &[&str], name: &str) -> Vec<String> {
    let text: String = source_files(name).iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let code = text.lines().map(str::trim).filter(|line| !line.starts_with("//") && !line.starts_with("# "));
    code.filter(|line| words.iter().any(|word| line.contains(word))).map(str::to_owned).collect()
}
