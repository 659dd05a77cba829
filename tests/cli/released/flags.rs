//! Every flag and environment variable of the last release is still accepted.

use std::collections::BTreeMap;

use serde_json::Value;
use testkit::{Account, Front, Scheme, flags_in_help};

use super::LAST;
use super::breaks::promised;

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|text| text.as_str().unwrap())
}

fn flags_by_command() -> BTreeMap<String, Vec<Value>> {
    let mut commands = BTreeMap::<_, Vec<_>>::new();
    for flag in promised("flags.jsonl") {
        for command in strings(&flag["commands"]) {
            commands.entry(command.to_owned()).or_default().push(flag.clone());
        }
    }
    commands
}

/// Each of the flag's names with each of its values.
fn spellings(flag: &Value) -> Vec<String> {
    let values = flag["values"].as_array().unwrap();
    let with_values = |name: &str| -> Vec<_> {
        values.iter().map(|value| value.as_str().map_or(name.to_owned(), |value| format!("{name}={value}"))).collect()
    };
    strings(&flag["names"]).flat_map(with_values).collect()
}

/// Arguments are checked from left to right, so a final `--help` succeeds only if all before it are accepted.
#[test]
fn every_flag_is_accepted_with_each_of_its_names_and_values() {
    let replay = LAST.start();
    for rejected in ["--no-such-flag", "--for=no-such-value"] {
        replay.sandbox.tofumirror(&format!("build {rejected} --help")).exits(2);
    }
    for (command, flags) in flags_by_command() {
        let spellings: Vec<_> = flags.iter().map(spellings).collect();
        for round in 0..spellings.iter().map(Vec::len).max().unwrap() {
            let arguments: Vec<_> = spellings.iter().filter_map(|flag| flag.get(round)).cloned().collect();
            replay.sandbox.tofumirror(&format!("{command} {} --help", arguments.join(" "))).success();
        }
    }
    for flag in ["--version", "-V", "-h"] {
        replay.sandbox.tofumirror(flag).success().stdout_has("tofumirror");
    }
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        replay.sandbox.tofumirror(&format!("completions {shell}")).success().stdout_has("publish");
    }
}

#[test]
fn every_variable_still_sets_the_same_flag() {
    let replay = LAST.start();
    for (command, flags) in flags_by_command() {
        let help = replay.sandbox.tofumirror(&format!("{command} --help")).success().stdout;
        let (current, words) = (flags_in_help(&help), help.split_whitespace().collect::<Vec<_>>().join(" "));
        for (flag, variable) in flags.iter().filter_map(|flag| Some((flag, flag["variable"].as_str()?))) {
            let name = strings(&flag["names"]).next().unwrap();
            let long = strings(&flag["names"]).find(|name| name.starts_with("--")).unwrap();
            let found = current.iter().find(|current| current.names.iter().any(|other| other == name));
            // A flag that has no effect on the command is named only at the end.
            let is_unused = words.contains(&format!("{long} ({variable})"));
            assert!(
                is_unused || found.and_then(|found| found.variable.as_deref()) == Some(variable),
                "{command} {name}"
            );
        }
    }
}

/// These variables have no flag, so the help does not list them.
#[test]
fn the_login_variables_are_still_read() {
    let replay = LAST.start();
    replay.sandbox.tofumirror("publish second --to registry.example.com/staging").success();
    let [source, destination] = ["reader", "writer"].map(|name| {
        let front = Front::start(&replay.registry);
        front.require_login(Scheme::Token, [Account::new(name, &format!("{name}-password"))]);
        front
    });
    let promote = format!("publish second --from {} --to {}", source.store("staging"), destination.store("live"));
    let command = replay.sandbox.command("tofumirror").args(&promote);
    let command = command.env("TOFUMIRROR_FROM_USERNAME", "reader").env("TOFUMIRROR_FROM_PASSWORD", "reader-password");
    command.env("TOFUMIRROR_USERNAME", "writer").env("TOFUMIRROR_PASSWORD", "writer-password").run().success();
    assert_eq!(replay.registry.tags("live/acme/widget"), ["1.1.0_ent.1"]);
}
