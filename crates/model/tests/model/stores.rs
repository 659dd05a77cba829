//! Store locations and repository templates.

use tofumirror_model::{Address, ModuleAddress, ProviderAddress, StoreLocation, Template};

use crate::{assert_refused, parse};

fn template(text: &str) -> Template {
    match parse(text) {
        StoreLocation::Registry(template) => template,
        other => panic!("`{text}` is {other:?}"),
    }
}

fn provider(text: &str) -> Address {
    parse::<ProviderAddress>(text).into()
}

#[test]
fn text_that_starts_with_a_host_is_a_registry() {
    for (text, host, path) in [
        ("r.example/a/b/", "r.example", "a/b/${namespace}/${type}"),
        ("oci://R.Example/a.tar", "r.example", "a.tar/${namespace}/${type}"),
        ("localhost", "localhost", "${namespace}/${type}"),
        ("registry:5000", "registry:5000", "${namespace}/${type}"),
        ("10.0.0.1", "10.0.0.1", "${namespace}/${type}"),
        ("[::1]:5000/x", "[::1]:5000", "x/${namespace}/${type}"),
        ("[::1]/x", "[::1]", "x/${namespace}/${type}"),
        ("r.example/{hostname}/${ namespace }-{type}", "r.example", "${hostname}/${namespace}-${type}"),
    ] {
        assert_eq!(template(text).host(), host);
        assert_eq!(template(text).to_string(), format!("{host}/{path}"));
    }
}

#[test]
fn other_text_is_a_path() {
    for text in [".", "./a.b/c", "/a", "out/a.b", "a.tar", "a.tar.001", "v1.2/a.tar", r"C:\a.b", "C:/a", r"\\a.b\c"] {
        assert_eq!(parse::<StoreLocation>(text), StoreLocation::Path(text.into()));
    }
    for text in [r"\\?\C:\a.b", r"\\?\UNC\a.b\c", r".\a.b", r"a.b\c", "D:", r"D:\"] {
        assert_eq!(parse::<StoreLocation>(text), StoreLocation::Path(text.into()));
    }
}

#[test]
fn a_network_mirror_ends_in_a_slash() {
    for text in ["https://m.example:8443/providers", "https://M.example:8443/providers/"] {
        assert_eq!(
            parse::<StoreLocation>(text),
            StoreLocation::NetworkMirror("https://m.example:8443/providers/".into())
        );
    }
}

#[test]
fn mistakes_are_explained() {
    for (text, reason) in [
        ("", "empty"),
        ("r.example/mirrors//", "quote"),
        ("r.example//", "quote"),
        ("r.example/mirrors/-", "quote"),
        ("r.example/terraform-provider-", "quote"),
        ("http://r.example/a", "plain HTTP"),
        ("s3://bucket/a", "`oci://`"),
        ("r.example/a:latest", "tag"),
        ("r.example/a@sha256:00", "digest"),
        ("r.example/Team", "`team`"),
        ("r.example/${name}", "unknown variable `name`"),
        ("r.example/${type", "not closed"),
        ("r.example/$type", "`${namespace}`"),
        ("r.example:port/a", "`host:port`"),
        ("mirrors/${namespace}/${type}", "`host:port`"),
        ("https://m.example/a?b", "query"),
        ("https://r.example/${type}", "leave out `https://`"),
    ] {
        assert_refused(text.parse::<StoreLocation>(), &[reason]);
    }
}

#[test]
fn a_password_is_refused_and_not_repeated() {
    for text in
        ["https://u:secret@m.example/", "https://u:secret/x@m.example", "oci://u:secret@r/a", "u:secret@r.example"]
    {
        let message = text.parse::<StoreLocation>().unwrap_err().to_string();
        assert!(!message.contains("secret"), "{message}");
    }
}

#[test]
fn a_repository_must_be_a_valid_name() {
    let full = template("r.example:1/{hostname}/{namespace}/{type}");
    assert!(full.uses_hostname() && full.uses_namespace() && full.uses_type());
    assert!(!template("r.example/a").uses_hostname());
    assert_eq!(full.repository(&provider("bücher.example/a/b")).unwrap(), "r.example:1/xn--bcher-kva.example/a/b");
    assert_refused(full.repository(&provider("localhost:8443/a/b")), &["localhost:8443/a/b", "port"]);
    assert_refused(full.repository(&provider("ü/b")), &["ASCII"]);
    assert_refused(full.repository(&provider(&"a".repeat(250))), &["255"]);
    assert_refused(full.for_modules().repository(&provider("a/b")), &["variable"]);
}

#[test]
fn modules_go_beside_the_providers() {
    let module = parse::<ModuleAddress>("o.example/Azure/aks/azurerm").into();
    for (template, repository) in [
        (template("r.example/a").for_modules(), "r.example/a/modules/azure/aks/azurerm"),
        (template("r.example/{hostname}/p-{type}/x").for_modules(), "r.example/o.example/modules/azure/aks/azurerm"),
        (Template::parse_modules("r.example/m").unwrap(), "r.example/m/azure/aks/azurerm"),
        (Template::parse_modules("oci://r.example/{system}-{name}").unwrap(), "r.example/azurerm-aks"),
    ] {
        assert_eq!(template.repository(&module).unwrap(), repository);
    }
    assert_refused(Template::parse_modules("r.example/${type}"), &["`${system}`"]);
}
