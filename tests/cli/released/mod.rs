//! Compatibility with earlier releases, tested against what their binaries wrote into `tests/released/`.
//!
//! What any release stored must still open. Flags and output are compared with the last release only, apart from the
//! intended changes in `breaks.rs`.

mod breaks;
mod bytes;
mod estate;
mod flags;
mod output;
mod stores;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use testkit::{Replay, copy_folder};

/// The number of a folder in `tests/released/`.
#[derive(Clone, Copy)]
struct Fixture(u32);

const FIRST: Fixture = Fixture(1);
const SECOND: Fixture = Fixture(2);
const THIRD: Fixture = Fixture(3);
const LAST: Fixture = THIRD;

impl Fixture {
    fn path(self, path: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../tests/released/{}", self.0)).join(path)
    }

    fn start(self) -> Replay {
        Replay::start(env!("CARGO_BIN_EXE_tofumirror"), &self.path(""))
    }

    /// The origin is stopped, so everything must come from the stored files.
    fn offline(self) -> Replay {
        let replay = self.start();
        replay.origin.stop();
        copy_folder(&self.path("written"), &replay.sandbox.path("written"));
        replay
    }

    fn json_lines(self, name: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.path(name)).unwrap();
        let values: Vec<_> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(!values.is_empty(), "{name} is empty");
        values
    }
}
