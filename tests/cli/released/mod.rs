//! Compatibility with the first release, tested against what its binary wrote into `tests/released/1/`.
//!
//! A failure here means that the code broke a promise to users. Fix the code; the fixtures never change.

mod flags;
mod output;
mod stores;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use testkit::Replay;

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/released/1").join(path)
}

fn start() -> Replay {
    Replay::start(env!("CARGO_BIN_EXE_tofumirror"), &fixture(""))
}

fn json_lines(name: &str) -> Vec<Value> {
    let text = fs::read_to_string(fixture(name)).unwrap();
    let values: Vec<_> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!values.is_empty(), "{name} is empty");
    values
}
