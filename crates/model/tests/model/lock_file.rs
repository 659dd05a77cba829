//! Reading and writing lock files.

use tofumirror_model::{LockFile, Program};

use crate::{assert_refused, parse};

const LOCK: &str = r#"# This file is maintained automatically by "tofu init".
# Manual edits may be lost in future updates.

provider "example.com/ns/foo" {
  version     = "1.0.0"
  constraints = ">= 0.5.0, != 0.7.0, ~> 1.0"
  hashes = [
    "h1:KP68N/qJnNMDjbyPZroiqfbfbi++ZO/5k+1mpRU18vY=",
    "zh:03e5",
  ]
}

provider "example.com/ns-b/bar" {
  version = "2.0.0-rc1"
}
"#;

#[test]
fn a_lock_file_is_written_back_byte_for_byte() {
    let lock = LockFile::parse("lock", LOCK.as_bytes()).unwrap();
    assert_eq!(lock.render(Program::Tofu), LOCK);
    assert_eq!(lock.render(Program::Terraform), LOCK.replace("tofu init", "terraform init"));
    assert_eq!(lock.providers[&parse("example.com/ns-b/bar")].place.as_ref().unwrap().to_string(), "lock:13");
}

#[test]
fn windows_line_endings_and_module_blocks_are_accepted() {
    let text = format!("\u{feff}{LOCK}module \"a\" {{}}\n").replace('\n', "\r\n");
    assert_eq!(LockFile::parse("lock", text.as_bytes()), LockFile::parse("lock", LOCK.as_bytes()));
}

#[test]
fn reading_is_as_strict_as_in_tofu() {
    for (from, to, expected) in [
        ("example.com/ns/foo", "ns/foo", ["lock:4:", "`registry.opentofu.org/ns/foo`"]),
        ("example.com/ns/foo", "terraform.io/builtin/terraform", ["lock:4:", "built in"]),
        ("= \"1.0.0\"", "= \"1.0\"", ["lock:5:", "`1.0.0`"]),
        ("~> 1.0", "~> 1", ["lock:6:", "~> 1.0`"]),
        ("constraints", "constraint", ["lock:6:", "unknown key `constraint`"]),
        ("zh:03e5", "03e5", ["lock:9:", "scheme"]),
        ("ns-b/bar", "ns/foo", ["lock:13:", "lock:4"]),
        ("version = \"2.0.0-rc1\"", "", ["lock:13:", "no `version`"]),
        ("version = \"2.0.0-rc1\"", "hashes = []", ["lock:14:", "empty"]),
        ("# Manual", "<<<<<<< HEAD\n#", ["lock:2:", "<<<<<<< HEAD"]),
        ("# Manual", "terraform {}\n#", ["lock:2:", "only contain `provider` blocks"]),
    ] {
        assert_refused(LockFile::parse("lock", LOCK.replace(from, to).as_bytes()), &expected);
    }
}
