//! `record BINARY FIXTURE`: stores what a released binary writes and accepts, and makes it the last release.
//!
//! See `tests/released/README.md`.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tofumirror_testkit::{Flag, Key, Release, Replay, Sandbox, copy_folder, flags_in_help, write_tofu_releases};

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [binary, fixture] = &arguments[..] else { panic!("usage: record BINARY FIXTURE") };
    let fixture = Path::new(fixture);
    assert!(!fixture.join("written").exists(), "this fixture is already recorded; use a new folder");
    if !fixture.join("inputs/provider").exists() {
        write_releases(&fixture.join("inputs"));
    }

    let replay = Replay::start(binary, fixture);
    let commands = fs::read_to_string(fixture.join("commands.txt")).unwrap();
    let results = commands.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|command| {
        let output = replay.run(command);
        let document = (!output.stdout.is_empty()).then(|| output.json());
        json!({ "command": command, "exit": output.code, "json": document })
    });
    write_lines(&fixture.join("results.jsonl"), results);
    copy_folder(&replay.sandbox.path("written"), &fixture.join("written"));
    write_lines(&fixture.join("flags.jsonl"), all_flags(&replay.sandbox));
    retire_earlier_releases(fixture);
}

/// Only the last release's commands and flags are promised, so no test reads those of the others.
fn retire_earlier_releases(last: &Path) {
    let last = last.canonicalize().unwrap();
    let folders = fs::read_dir(last.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    for earlier in folders.filter(|folder| *folder != last && folder.join("flags.jsonl").exists()) {
        for name in ["commands.txt", "flags.jsonl"] {
            fs::remove_file(earlier.join(name)).unwrap();
        }
    }
}

/// The second version has build metadata and a folder entry, which change the tag and add an annotation.
fn write_releases(inputs: &Path) {
    let key = Key::backdated();
    let release =
        |version| Release::new(Replay::PROVIDER, version).platforms(&["linux_amd64", "linux_arm64"]).signer(&key);
    release("1.0.0").write(inputs.join("provider/1.0.0"));
    release("1.1.0+ent.1").entry("docs/", "").write(inputs.join("provider/1.1.0+ent.1"));
    write_tofu_releases(&inputs.join("tofu"), &key, &["1.11.5"], None);
    fs::write(inputs.join("publisher.asc"), key.armor()).unwrap();

    let settings = inputs.join("settings/tofumirror.hcl");
    let text = fs::read_to_string(&settings).unwrap();
    fs::write(settings, text.replace("FINGERPRINT", &key.fingerprint()).replace("ARMORED_KEY\n", &key.armor()))
        .unwrap();
}

/// Each distinct flag once, with the commands that accept it. A name that the help does not show is not promised.
fn all_flags(sandbox: &Sandbox) -> impl Iterator<Item = Value> {
    let mut flags: Vec<(Value, Vec<String>)> = Vec::new();
    let mut pending = vec![String::new()];
    while let Some(command) = pending.pop() {
        let help = sandbox.tofumirror(&format!("{command} --help")).success().stdout;
        pending.extend(subcommands(&help).map(|name| format!("{command} {name}").trim().to_owned()));
        // `--version` ends the program, so it cannot be tried together with other flags.
        for flag in flags_in_help(&help).iter().filter(|flag| flag.names[0] != "--version") {
            // Flags that show the same kind of value differ in what they accept.
            let is_accepted =
                |value| sandbox.tofumirror(&format!("{command} {}={value} --help", flag.names[0])).code == Some(0);
            let values: Vec<_> = values(flag).into_iter().filter(|value| value.is_none_or(is_accepted)).collect();
            assert!(!values.is_empty(), "add an example that `{command} {}` accepts", flag.names[0]);
            let flag = json!({ "names": flag.names, "values": values, "variable": flag.variable });
            match flags.iter_mut().find(|(known, _)| *known == flag) {
                Some((_, commands)) => commands.push(command.clone()),
                None => flags.push((flag, vec![command.clone()])),
            }
        }
    }
    flags.into_iter().map(|(mut flag, mut commands)| {
        commands.sort();
        flag["commands"] = commands.into();
        flag
    })
}

fn subcommands(help: &str) -> impl Iterator<Item = &str> {
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).filter(|name| !["", "help"].contains(name))
}

/// Values to try with the flag. `None` stands for the flag without a value.
fn values(flag: &Flag) -> Vec<Option<&str>> {
    let examples: &[&str] = match flag.value_name.as_deref() {
        None => return vec![None],
        Some("BOOL") => return vec![None, Some("true"), Some("false"), Some("1"), Some("no")],
        Some("true|false|all") => return vec![None, Some("true"), Some("false"), Some("all")],
        Some(_) if !flag.possible_values.is_empty() => {
            return flag.possible_values.iter().map(|value| Some(value.as_str())).collect();
        }
        Some("ADDRESS") => &["127.0.0.1:8443", "[::1]:0"],
        Some("DIR" | "FILE" | "PATH" | "SET") => &["some/path"],
        Some("GLOB") => &["examples/**"],
        Some("HEX") => &["0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"],
        Some("I/N") => &["2/4"],
        Some("N" | "SECONDS") => &["1", "1024"],
        Some("OS_ARCH") => &["all", "linux_amd64", "linux_amd64,darwin_arm64"],
        Some("SIZE") => &["1000", "4GB", "5MiB"],
        Some("STORE" | "TEMPLATE") => &["registry.example.com/mirror"],
        Some(other) => panic!("add an example of a `{other}` value"),
    };
    examples.iter().copied().map(Some).collect()
}

fn write_lines(path: &Path, values: impl Iterator<Item = Value>) {
    let mut text = String::new();
    values.for_each(|value| writeln!(text, "{value}").unwrap());
    fs::write(path, text).unwrap();
}
