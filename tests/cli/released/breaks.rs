//! The intended breaks since the last release. Empty the list when the next release is recorded.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::LAST;

struct Break {
    /// What `CHANGELOG.md` must name, beside the upgrade step.
    name: &'static str,
    /// The file of the last release that no longer holds.
    file: &'static str,
    /// Changes a line of that file into what holds now.
    apply: fn(&mut Value),
}

const BREAKS: &[Break] = &[
    Break { name: "--key", file: "flags.jsonl", apply: drop_key_alias },
    Break { name: "on_import", file: "results.jsonl", apply: move_on_import_to_status },
    Break { name: "modules = false", file: "results.jsonl", apply: decline_modules },
    Break { name: "--layout .tofumirror", file: "results.jsonl", apply: name_the_layout },
];

fn drop_key_alias(flag: &mut Value) {
    flag["names"].as_array_mut().unwrap().retain(|name| name != "--key");
}

fn move_on_import_to_status(result: &mut Value) {
    for item in result.pointer_mut("/json/items").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(status) = item.as_object_mut().unwrap().remove("on_import") {
            item["status"] = status;
        }
    }
}

/// A later command reads what these have downloaded as a store.
fn name_the_layout(result: &mut Value) {
    add_flag(result, &["build", "publish", "export", "lock"], "--layout", " .tofumirror");
}

fn decline_modules(result: &mut Value) {
    if result["command"].as_str().unwrap().ends_with("tofumirror publish --json first") {
        add_flag(result, &["publish"], "--modules", "=false");
    }
}

fn add_flag(result: &mut Value, commands: &[&str], flag: &str, value: &str) {
    let line = result["command"].as_str().unwrap();
    let start = commands.iter().map(|command| format!("tofumirror {command} ")).find(|start| line.contains(start));
    if let Some(start) = start.filter(|_| !line.contains(flag)) {
        result["command"] = line.replace(&start, &format!("{start}{flag}{value} ")).into();
    }
}

/// The lines of a file of the last release, with the intended breaks applied.
pub(super) fn promised(file: &str) -> Vec<Value> {
    let mut lines = LAST.json_lines(file);
    for intended in BREAKS.iter().filter(|intended| intended.file == file) {
        lines.iter_mut().for_each(intended.apply);
    }
    lines
}

#[test]
fn each_break_is_named_in_the_changelog() {
    let changelog = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../CHANGELOG.md")).unwrap();
    for Break { name, .. } in BREAKS {
        assert!(changelog.contains(name), "CHANGELOG.md needs the upgrade step for `{name}`");
    }
}

#[test]
fn each_break_concerns_the_last_release() {
    for Break { name, file, apply } in BREAKS {
        let mut lines = LAST.json_lines(file);
        lines.iter_mut().for_each(apply);
        assert!(lines != LAST.json_lines(file), "the last release has no `{name}`; remove it from the list");
    }
}
