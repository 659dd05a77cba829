//! The format of `tofumirror.lock`, and the names that pick an address.

use tofumirror_model::{Address, GitAddress, GitRef, ModuleAddress, Name, ProjectLock, ProviderAddress};

use crate::{assert_refused, parse};

/// Format 1, which every later release has to read.
const FILE: &str = r#"# This file is maintained by "tofumirror lock" and "tofumirror upgrade". Review it, and commit it.
format = 1

provider "registry.opentofu.org/acme/gadget" {
  signing_keys = []
} # "registry.opentofu.org/acme/gadget"

provider "registry.opentofu.org/acme/widget" {
  signing_keys = [
    "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA",
    "BBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBB",
  ]
  unsigned = [
    "0.9.0",
  ]
} # "registry.opentofu.org/acme/widget"

module "registry.opentofu.org/acme/net/aws" "1.9.0" {
  hash = "h1:KP68N/qJnNMDjbyPZroiqfbfbi++ZO/5k+1mpRU18vY="
} # "registry.opentofu.org/acme/net/aws" "1.9.0"

module "registry.opentofu.org/acme/net/aws" "1.10.0" {
  hash = "h1:KP68N/qJnNMDjbyPZroiqfbfbi++ZO/5k+1mpRU18vY="
  subdir = "modules/net"
} # "registry.opentofu.org/acme/net/aws" "1.10.0"

git "github.com/acme/dns" "main" {
  commit = "1111111111111111111111111111111111111111"
  branch = true
} # "github.com/acme/dns" "main"

git "github.com/acme/dns" "v1.0.0" {
  commit = "2222222222222222222222222222222222222222"
} # "github.com/acme/dns" "v1.0.0"
"#;

fn read(text: &str) -> Result<ProjectLock, impl std::fmt::Display + std::fmt::Debug + use<>> {
    ProjectLock::parse("tofumirror.lock", text.as_bytes())
}

#[test]
fn a_file_is_read_however_it_was_saved_or_merged() {
    let (head, blocks) = FILE.split_once("\n\n").unwrap();
    let reversed = blocks.trim().rsplit("\n\n").collect::<Vec<_>>().join("\n");
    for text in [
        FILE.to_owned(),
        format!("\u{feff}{}", FILE.replace('\n', "\r\n")),
        format!("{head}\n{reversed}"),
        format!("{FILE}{blocks}"),
        FILE.replace("format = 1", "format=1 # ours").replace("AAAA", "aaaa").replace("acme/net", "Acme/Net"),
    ] {
        assert_eq!(read(&text).unwrap().render(), FILE, "{text}");
    }
}

#[test]
fn each_fault_is_named_with_its_line() {
    let conflict = FILE.replace("  branch = true\n", "<<<<<<< HEAD\n  branch = true\n=======\n>>>>>>> other\n");
    for (text, fragments) in [
        (conflict.replace('\n', "\r\n"), &["tofumirror.lock:29", "merge conflict marker"][..]),
        ("format = 2\n{[ any syntax".to_owned(), &["tofumirror.lock:1", "format 2", "newer tofumirror"]),
        (String::new(), &["must start with `format = 1`"]),
        (FILE.replace("format = 1\n", ""), &["must start with `format = 1`"]),
        (FILE.replace("\"v1.0.0\"", "\"main\""), &["tofumirror.lock:32", "an earlier block locks this differently"]),
        (FILE.replace("  branch = true", "  commit = \"3\""), &["tofumirror.lock:29", "commit"]),
        (FILE.replace("subdir", "subdirs"), &["tofumirror.lock:24", "did you mean `subdir`?"]),
        (FILE.replace("  signing_keys = []\n", ""), &["tofumirror.lock:4", "no `signing_keys`"]),
        (FILE.replace(&"A".repeat(40), &"A".repeat(16)), &["tofumirror.lock:10", "full fingerprint"]),
        (FILE.replace(&"2".repeat(40), "2222"), &["tofumirror.lock:33", "full ID"]),
        (FILE.replace("h1:", "zh:"), &["tofumirror.lock:19", "`h1:` hash"]),
    ] {
        assert_refused(read(&text), fragments);
    }
    let with_token = read(&FILE.replace("github.com/", "https://me:s3cret@github.com/"));
    assert!(!with_token.unwrap_err().to_string().contains("s3cret"));
}

#[test]
fn a_name_picks_only_what_it_says() {
    let addresses: [Address; 4] = [
        parse::<ProviderAddress>("acme/aws").into(),
        parse::<ProviderAddress>("registry.terraform.io/acme/aws").into(),
        parse::<ModuleAddress>("acme/net/aws").into(),
        parse::<GitAddress>("git::github.com/acme/aws").into(),
    ];
    for (names, expected) in [
        ("aws acme/aws ACME/Aws", &[0, 1][..]),
        ("registry.terraform.io/acme/aws", &[1]),
        ("acme/net/aws registry.opentofu.org/acme/net/aws acme/net/aws//part tfr:///acme/net/aws?version=1.0.0", &[2]),
        ("github.com/acme/aws git::github.com/acme/aws git@github.com:acme/aws.git github.com/acme/aws?ref=v1", &[3]),
        ("git::https://me:s3cret@github.com/acme/aws.git//part?ref=v1 https://github.com/acme/aws", &[3]),
        ("ws me/aws net net/aws acme", &[]),
    ] {
        for name in names.split(' ') {
            let parsed = Name::parse(name).unwrap();
            let matched: Vec<_> = (0..addresses.len()).filter(|at| parsed.matches(&addresses[*at])).collect();
            assert_eq!(matched, expected, "{name}");
            assert!(!parsed.to_string().contains("s3cret"));
        }
    }
    let main = GitRef::new(&parse("git::github.com/acme/aws"), "main").unwrap();
    for (query, expected) in [("", true), ("?ref=main", true), ("?ref=v1", false)] {
        assert_eq!(Name::parse(&format!("github.com/acme/aws{query}")).unwrap().matches_ref(&main), expected);
    }
    assert_refused(Name::parse("ftp://me:s3cret@host/a"), &["expected the source"]);
}
