//! Hostnames, addresses and platforms.

use std::collections::HashSet;

use tofumirror_model::{Address, Hostname, ModuleAddress, Platform, Platforms, Program, ProviderAddress};

use crate::{assert_refused, parse};

#[test]
fn hostnames_are_normalised() {
    for (text, shown, ascii) in [
        ("Example.COM:443", "example.com", "example.com"),
        ("localhost:08443", "localhost:8443", "localhost:8443"),
        ("127.0.0.1:5000", "127.0.0.1:5000", "127.0.0.1:5000"),
        ("Bücher.example:1", "bücher.example:1", "xn--bcher-kva.example:1"),
    ] {
        let hostname: Hostname = parse(text);
        assert_eq!((hostname.to_string().as_str(), hostname.ascii().as_str()), (shown, ascii));
        assert_eq!(Hostname::from_ascii(ascii), Ok(hostname));
    }
}

#[test]
fn bad_hostnames_are_refused() {
    for text in ["", ".", "..", "a..b", "a_b.com", "-a.com", "a.com:", "a.com:65536", "a.com:+1", "a/b", "[::1]"] {
        assert_refused(Hostname::from_ascii(text), &["invalid hostname"]);
    }
    assert_refused("xn--bcher-kva.example".parse::<Hostname>(), &["punycode", "`bücher.example`"]);
}

#[test]
fn short_provider_addresses_get_the_default_host_and_namespace() {
    for (text, full) in [
        ("AWS", "registry.opentofu.org/hashicorp/aws"),
        ("DataDog/datadog", "registry.opentofu.org/datadog/datadog"),
        ("hashicorp/terraform", "registry.opentofu.org/hashicorp/terraform"),
        ("example.com:8443/Ünï/google-beta", "example.com:8443/ünï/google-beta"),
    ] {
        assert_eq!(parse::<ProviderAddress>(text).to_string(), full);
    }
    let address = ProviderAddress::parse("a/b", &Program::Tofu.other().registry()).unwrap();
    assert_eq!(address.to_string(), "registry.terraform.io/a/b");
}

#[test]
fn bad_provider_addresses_are_explained() {
    for (text, reason) in [
        ("", "the type"),
        ("a/", "the type"),
        ("a/b--c", "the type"),
        ("a_/c", "the namespace"),
        ("a/b_c", "the type"),
        ("example.com/c", "the namespace"),
        ("a.com/b/c/d", "`hostname/namespace/type`"),
        ("a/terraform-provider-b", "`terraform-provider-`"),
        ("a/opentofu-b", "`opentofu-`"),
    ] {
        assert_refused(text.parse::<ProviderAddress>(), &[reason]);
    }
}

#[test]
fn providers_sort_by_part_and_not_by_text() {
    assert!(parse::<ProviderAddress>("a/z") < parse("a-b/a"));
}

#[test]
fn module_addresses_keep_their_case_but_compare_without_it() {
    let address: ModuleAddress = parse("Azure/AKS_v2/azurerm");
    assert_eq!((address.namespace(), address.name(), address.system()), ("Azure", "AKS_v2", "azurerm"));
    assert_eq!(address.to_string(), "registry.opentofu.org/azure/aks_v2/azurerm");
    assert!(HashSet::from([address]).contains(&parse("azure/aks_v2/azurerm")));
    for text in ["a/b", "a/b/AWS", "a/_b/c", "a/b/c//d", "localhost/a/b/c", "github.com/a/b/c"] {
        assert!(text.parse::<ModuleAddress>().is_err(), "{text}");
    }
}

#[test]
fn an_address_has_one_repository() {
    for (address, repository) in [
        (Address::from(parse::<ProviderAddress>("bücher.example/a/b")), "xn--bcher-kva.example/a/b"),
        (parse::<ProviderAddress>("localhost:1/modules/b").into(), "localhost:1/modules/b"),
        (parse::<ModuleAddress>("example.com/A/B/c").into(), "example.com/modules/a/b/c"),
    ] {
        assert_eq!(address.repository(), repository);
        assert_eq!(Address::from_repository(repository), Some(address));
    }
    for repository in ["a.com/b", "a.com/B/c", "a.com/b.com/c/d", "a.com/other/b/c/d", "../a/b"] {
        assert_eq!(Address::from_repository(repository), None, "{repository}");
    }
}

#[test]
fn platforms_are_os_and_architecture() {
    assert_eq!(Platform::new("Darwin", "ARM64").unwrap().to_string(), "darwin_arm64");
    for text in ["linux", "linux/amd64", "linux_", "linux_x86_64", "../x_y"] {
        assert_refused(text.parse::<Platform>(), &["`linux_amd64`"]);
    }
    let listed = Platforms::parse(["linux_arm64", " linux_amd64"]).unwrap();
    assert_eq!(listed, Platforms::Only(Platform::defaults()));
    assert!(!listed.contains(&parse("windows_386")));
    assert!(Platforms::parse(["linux_amd64", "all"]).unwrap().contains(&parse("windows_386")));
    assert_refused(Platforms::parse(["all", "linux"]), &["`linux`"]);
    assert_refused(Platforms::parse([]), &["empty"]);
}
