//! The recorded commands still give the same exit codes, JSON and files.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use testkit::files_below;

use super::{ALL, Fixture};

/// The fields in which `current` breaks a script that was written against `released`.
fn broken_fields(path: &str, released: &Value, current: Option<&Value>, is_dry_run: bool) -> Vec<String> {
    let Some(current) = current else { return vec![format!("{path} is missing")] };
    let is_compatible = match (path.rsplit('.').next().unwrap(), released, current) {
        (field, Value::Null, _) if is_dry_run && field != "error" => true,
        // Messages can be reworded, split and joined.
        ("error", Value::String(_), _) => current.is_string(),
        ("warnings" | "notes", Value::Array(released), Value::Array(current)) => {
            current.iter().all(Value::is_string) && (released.is_empty() || !current.is_empty())
        }
        ("config", Value::String(released), Value::String(current)) => code(released) == code(current),
        (_, Value::Object(released), Value::Object(current)) => {
            let check = |(key, value): (&String, _)| {
                broken_fields(&format!("{path}.{key}"), value, current.get(key), is_dry_run)
            };
            return released.iter().flat_map(check).collect();
        }
        (_, Value::Array(released), Value::Array(current)) if released.len() == current.len() => {
            let check =
                |(index, value)| broken_fields(&format!("{path}[{index}]"), value, current.get(index), is_dry_run);
            return released.iter().enumerate().flat_map(check).collect();
        }
        _ => released == current,
    };
    if is_compatible { Vec::new() } else { vec![format!("{path} was {released} and is now {current}")] }
}

/// The words of a CLI configuration, without its comments.
fn code(config: &str) -> Vec<&str> {
    config.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::split_whitespace).collect()
}

/// Of a layout, only the standard files are pinned. The others are a cache and a lock.
fn pinned_files(written: &Path) -> Vec<String> {
    let is_pinned = |name: &String| {
        name.strip_prefix("layout/")
            .is_none_or(|name| name.starts_with("blobs/") || ["index.json", "oci-layout"].contains(&name))
    };
    files_below(written).into_iter().filter(is_pinned).collect()
}

#[test]
fn the_same_commands_give_the_same_exit_codes_json_and_bytes() {
    ALL.into_iter().for_each(repeat_commands);
}

fn repeat_commands(fixture: Fixture) {
    let replay = fixture.start();
    let mut differences = Vec::new();
    for released in fixture.json_lines("results.jsonl") {
        let command = released["command"].as_str().unwrap();
        let output = replay.run(command);
        assert!(released["exit"] == json!(output.code), "expected exit code {}\n{output}", released["exit"]);
        let current = if output.stdout.is_empty() { Value::Null } else { output.json() };
        let broken = broken_fields("", &released["json"], Some(&current), released["json"]["dry_run"] == true);
        differences.extend(broken.iter().map(|field| format!("{command}: {field}")));
    }

    let (released, current) = (fixture.path("written"), replay.sandbox.path("written"));
    let files = pinned_files(&released);
    let changed = files.iter().filter(|name| fs::read(released.join(name)).ok() != fs::read(current.join(name)).ok());
    differences.extend(changed.map(|name| format!("written/{name} has different bytes")));
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert_eq!(pinned_files(&current), files);
}

#[test]
fn the_comparison_allows_additions_and_rewording_and_nothing_else() {
    for (released, current, is_dry_run, is_allowed) in [
        (json!({ "a": 1 }), json!({ "a": 1, "b": 2 }), false, true),
        (json!({ "a": [{ "b": 1 }] }), json!({ "a": [{ "b": 2 }] }), false, false),
        (json!({ "a": [1] }), json!({ "a": [1, 2] }), false, false),
        (json!({ "a": null }), json!({}), true, false),
        (json!({ "a": null }), json!({ "a": 1 }), true, true),
        (json!({ "a": null }), json!({ "a": 1 }), false, false),
        (json!({ "error": null }), json!({ "error": "new" }), true, false),
        (json!({ "error": "old" }), json!({ "error": "new" }), false, true),
        (json!({ "error": "old" }), json!({ "error": { "message": "old" } }), false, false),
        (json!({ "warnings": ["old"] }), json!({ "warnings": ["new", "more"] }), false, true),
        (json!({ "warnings": ["old"] }), json!({ "warnings": [] }), false, false),
        (json!({ "config": "# old\na = 1" }), json!({ "config": "# new\na = 1" }), false, true),
        (json!({ "config": "a = 1" }), json!({ "config": "a = 2" }), false, false),
    ] {
        let broken = broken_fields("", &released, Some(&current), is_dry_run);
        assert_eq!(broken.is_empty(), is_allowed, "{released} to {current}: {broken:?}");
    }
}
