//! `tofumirror.hcl`.

use tofumirror_model::{InputError, Latest, Modules, Platforms, Policy, ProviderAddress, Settings, SigningKey};

use crate::{assert_refused, parse};

const SETTINGS: &str = r#"
to                 = "r.example/mirrors/${namespace}-${type}"
modules_to         = "r.example/$${name}/${system}"
modules            = true
platforms          = ["linux_amd64", "darwin_arm64"]
require_signatures = true
signing_keys       = ["0xabcd abcd abcd abcd abcd  abcd abcd abcd abcd abcd"]

provider "registry.terraform.io/hashicorp/aws" {
  latest = "all"
}

provider "hashicorp/aws" {
  latest             = 3
  platforms          = ["all"]
  require_signatures = false
  signing_keys = [<<-KEY
    -----BEGIN PGP PUBLIC KEY BLOCK-----

    mQINBF
    -----END PGP PUBLIC KEY BLOCK-----
    KEY
  ]
}
"#;

fn read(text: &str) -> Result<Settings, InputError> {
    Settings::parse("settings", text.as_bytes(), |_, _| None)
}

#[test]
fn variables_in_a_destination_are_template_text() {
    let settings = read(SETTINGS).unwrap();
    assert_eq!(settings.to.unwrap().to_string(), "r.example/mirrors/${namespace}-${type}");
    assert_eq!(settings.modules_to.unwrap().to_string(), "r.example/${name}/${system}");
    assert!(settings.modules == Modules::All && !settings.require_platforms);
}

#[test]
fn the_most_specific_block_wins_key_by_key() {
    let policy = |address| read(SETTINGS).unwrap().policy(&parse(address));
    let top_level = Policy {
        platforms: Platforms::parse(["darwin_arm64", "linux_amd64"]).ok(),
        latest: Latest::Newest(1),
        signing_keys: vec![SigningKey::Fingerprint("ABCD".repeat(10))],
        require_signatures: true,
    };
    let key = "-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nmQINBF\n-----END PGP PUBLIC KEY BLOCK-----\n";
    let aws = Policy {
        platforms: Some(Platforms::All),
        latest: Latest::Newest(3),
        signing_keys: vec![SigningKey::Armored(key.to_owned())],
        require_signatures: false,
    };
    assert_eq!(policy("hashicorp/null"), top_level);
    assert_eq!(policy("example.com/hashicorp/aws"), top_level);
    assert_eq!(policy("hashicorp/aws"), aws);
    assert_eq!(policy("registry.terraform.io/hashicorp/aws"), Policy { latest: Latest::All, ..aws });
}

#[test]
fn blocks_that_match_nothing_are_found() {
    let unused = |address| {
        let blocks = read(SETTINGS).unwrap().unused_blocks(&[parse::<ProviderAddress>(address)]);
        blocks.iter().map(|block| format!("{} {}", block.label, block.place)).collect::<Vec<_>>()
    };
    assert!(unused("registry.terraform.io/hashicorp/aws").is_empty());
    assert_eq!(unused("null"), ["registry.terraform.io/hashicorp/aws settings:9", "hashicorp/aws settings:13"]);
}

#[test]
fn a_value_is_a_literal_in_any_spelling() {
    for (text, plain) in [
        ("latest = (3.0)", "latest = 3"),
        (r#"for = "\u0074ofu""#, r#"for = "tofu""#),
        (r#"to = "r.example/${ namespace }-${type}""#, r#"to = "r.example/{namespace}-{type}""#),
    ] {
        assert_eq!(read(text).unwrap(), read(plain).unwrap());
    }
}

#[test]
fn crlf_and_a_byte_order_mark_are_accepted() {
    assert_eq!(read(&format!("\u{feff}{}", SETTINGS.replace('\n', "\r\n"))).unwrap(), read(SETTINGS).unwrap());
}

#[test]
fn a_mistake_is_shown_with_its_line() {
    for (line, reason) in [
        ("platform = []", "unknown key `platform`"),
        ("provider \"b\" { to = \"x\" }", "unknown key `to`"),
        ("provider \"hashicorp/A\" {}", "settings:1"),
        ("provider \"a_b\" {}", "invalid provider address"),
        ("provider {}", "a block of the form"),
        ("latest = 0", "at least 1"),
        ("latest = 1.5", "an integer"),
        ("modules = \"yes\"", "`true` or `false`"),
        ("for = \"opentofu\"", "`\"tofu\"`"),
        ("exclude = \"draft\"", "list"),
        ("platforms = []", "empty"),
        ("platforms = \"linux_amd64\"", "list"),
        ("platforms = [\"linux\"]", "`os_arch`"),
        ("signing_keys = []", "empty"),
        ("signing_keys = [\"34365D9472D7468F\"]", "key ID"),
        ("signing_keys = [\"key.asc\"]", "40 or 64"),
        ("to = \"r.example/${var.team}\"", "unknown variable `var.team`"),
        ("to = r.example", "quoted string"),
    ] {
        assert_refused(read(&format!("provider \"a\" {{}}\n{line}\n")), &["settings:2: ", reason, line]);
    }
}

#[test]
fn a_password_in_a_destination_is_not_repeated() {
    for line in ["to = \"user:secret@r.example/a\"", "too = \"https://user:secret@r.example/\""] {
        let message = read(line).unwrap_err().to_string();
        assert!(message.starts_with("settings:1: ") && !message.contains("secret"), "{message}");
    }
}

#[test]
fn tofu_inherits_the_platforms_but_never_the_keys_of_providers() {
    let read = |text: &str| Settings::parse("s.hcl", text.as_bytes(), |_, _| None);
    let policy = read(&format!("{SETTINGS}\ntofu {{\n  versions = [\"~> 1.11\"]\n}}")).unwrap().tofu_policy();
    assert_eq!(policy.signing_keys, [SigningKey::Fingerprint("E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80".to_owned())]);
    assert_eq!(policy.platforms, Platforms::parse(["linux_amd64", "darwin_arm64"]).ok());
    for (text, reason) in [
        ("tofu {\n  versions = [\"new\"]\n}", "s.hcl:2"),
        ("tofu {\n  require_signatures = false\n}", "unknown key"),
        ("tofu {\n  url = \"http://a.example\"\n}", "`https://`"),
        ("tofu {\n  versions = [\"1\"]\n}\ntofu {}", "two `tofu` blocks"),
        ("tofu {}", "needs `versions`"),
        ("hosts = [\"https://a.example\"]", "hostname"),
    ] {
        assert_refused(read(text), &[reason]);
    }
    assert!(!read("tofu {\n  url = \"https://u:s3cret@a.example\"\n}").unwrap_err().to_string().contains("s3cret"));
}
