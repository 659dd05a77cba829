//! The commands of the last release still give the same exit codes, JSON and files.

use serde_json::{Value, json};

use super::LAST;
use super::breaks::promised;
use super::bytes::assert_same_bytes;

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

#[test]
fn the_same_commands_give_the_same_exit_codes_json_and_bytes() {
    let replay = LAST.start();
    let mut differences = Vec::new();
    for released in promised("results.jsonl") {
        let command = released["command"].as_str().unwrap();
        let output = replay.run(command);
        assert!(released["exit"] == json!(output.code), "expected exit code {}\n{output}", released["exit"]);
        let current = if output.stdout.is_empty() { Value::Null } else { output.json() };
        let broken = broken_fields("", &released["json"], Some(&current), released["json"]["dry_run"] == true);
        differences.extend(broken.iter().map(|field| format!("{command}: {field}")));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert_same_bytes(LAST, &replay);
}

#[test]
fn the_recording_is_of_the_listed_commands() {
    let listed = std::fs::read_to_string(LAST.path("commands.txt")).unwrap();
    let listed: Vec<_> = listed.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let recorded: Vec<_> = LAST.json_lines("results.jsonl").iter_mut().map(|result| result["command"].take()).collect();
    assert_eq!(recorded, listed);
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
