//! Checksum lists and the names of zips.

use tofumirror_model::{Checksums, PackageName, Platform, package_name};

use crate::{assert_refused, parse};

#[test]
fn a_checksum_list_is_read_from_any_tool() {
    let (a, b) = ("a".repeat(64), "b".repeat(64));
    let text = format!("\u{feff}{}  one.zip\r\n\r\n{b} *two.zip\n{b}\tone.zip", a.to_uppercase());
    let checksums = Checksums::parse(text.as_bytes()).unwrap();
    assert_eq!(checksums.lines().collect::<Vec<_>>(), [(&*a, "one.zip"), (&*b, "two.zip"), (&*b, "one.zip")]);
    assert_eq!(checksums.sha256_of("one.zip"), Some(&*a));
    assert_eq!(checksums.sha256_of("ONE.zip"), None);
}

#[test]
fn text_that_is_not_a_checksum_list_is_rejected() {
    assert_refused(Checksums::parse(b"\n<html> Not Found"), &["line 2"]);
    assert_refused(Checksums::parse("a".repeat(64).as_bytes()), &["line 1"]);
    assert_refused(Checksums::parse(b"\xff\xfea\0"), &["UTF-8"]);
}

#[test]
fn a_package_name_is_read_from_the_right() {
    let name = PackageName::parse("terraform-provider-a_b_v1.2.3-RC1_linux_amd64.zip").unwrap();
    assert_eq!(name.stem, "terraform-provider-a_b");
    assert_eq!(
        package_name(&parse("c"), &name.version, &name.platform),
        "terraform-provider-c_1.2.3-RC1_linux_amd64.zip"
    );
    for other in ["x_1.2.3_manifest.json", "x_1.2.3_SHA256SUMS", "x_1.2.3_linux.zip", "_1.2.3_linux_amd64.zip"] {
        assert_eq!(PackageName::parse(other), None, "{other}");
    }
}

#[test]
fn a_name_gives_a_platform_only_for_its_own_version() {
    let name = "Provider_V1.2.3-RC1_Linux_arm64.zip";
    assert_eq!(PackageName::platform_for(name, &parse("1.2.3-rc1")), Some(parse("linux_arm64")));
    assert_eq!(PackageName::platform_for(name, &parse("1.2.3")), None);
}

#[test]
fn the_default_platforms_include_the_machines_own() {
    let names = |machine: &str| {
        Platform::defaults_on(machine.parse().unwrap()).iter().map(ToString::to_string).collect::<Vec<_>>()
    };
    assert_eq!(names("darwin_arm64"), ["darwin_arm64", "linux_amd64", "linux_arm64"]);
    assert_eq!(names("linux_arm64"), ["linux_amd64", "linux_arm64"]);
}
