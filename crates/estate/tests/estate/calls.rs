//! Following calls: the paths that lead to a module, and remote modules in a package.

use std::sync::Arc;

use tofumirror_estate::{CallPath, Callee, Package, PackageEntry, Reader, Root, Unfollowed, calls_of, providers};

use crate::tree::{Tree, call, types, unit_of};

/// A text that starts with `-> ` is a link's target, and the text `unreadable` makes a file that cannot be read.
fn package(files: &[(&str, &str)]) -> Arc<Package> {
    let entry = |text: String| match text.strip_prefix("-> ") {
        Some(target) => PackageEntry::Link(target.to_owned()),
        None if text == "unreadable" => {
            PackageEntry::File(Arc::new(|_| Err(Arc::new(std::io::Error::other("damaged")))))
        }
        None => PackageEntry::File(Arc::new(move |_| Ok(text.clone().into_bytes()))),
    };
    let entries = files.iter().map(|&(path, text)| (path.to_owned(), entry(text.to_owned())));
    let mut package = Package::new("pkg".to_owned(), entries.collect());
    package.add_direct_submodule("vendor".to_owned());
    Arc::new(package)
}

/// Follows the root's last call into a folder of the package. Returns why that, or any part of it, was not read.
fn follow(root: &mut Root, package: &Arc<Package>, path: &str) -> Vec<String> {
    let call = root.calls.pop().unwrap();
    let found = match Callee::find(&call, package, path) {
        Ok(found) => found,
        Err(reason) => return vec![reason.to_string()],
    };
    let errors = found.and_then(|callee| callee.add_to(root, &Reader::default())).unwrap_or_else(|error| vec![error]);
    let skipped = root.skipped_calls.iter().map(|(_, reason)| reason.to_string());
    errors.iter().map(ToString::to_string).chain(skipped).collect()
}

fn steps(tree: &Tree, path: &CallPath) -> Vec<String> {
    path.calls().iter().map(|(subject, place)| format!("{subject} at {}", tree.shown(place))).collect()
}

#[test]
fn a_provider_and_a_call_know_the_calls_that_lead_to_them() {
    let main = call("local", "./local") + "provider \"a\" {}";
    let tree = Tree::of(&[("main.tf", &main), ("local/main.tf", &call("remote", "n/m/aws"))]);
    let mut root = tree.root();
    let local = "module `local` at main.tf:1";
    assert_eq!(steps(&tree, &root.calls[0].path())[..1], [local]);
    assert!(root.is_incomplete() && !root.calls[0].is_root_source());

    let inner = call("next", "n/next/aws") + "provider \"a\" {}";
    assert_eq!(follow(&mut root, &package(&[("main.tf", &call("in", "./in")), ("in/main.tf", &inner)]), ""), [""; 0]);
    let to_inner = [local, "module `remote` at local/main.tf:1", "module `in` at pkg//main.tf:1"];
    let paths: Vec<_> = providers(&root).unwrap()[0].calls.iter().map(|path| steps(&tree, path)).collect();
    assert_eq!(paths, [&[][..], &to_inner]);
    assert_eq!(steps(&tree, &root.calls[0].path()), [&to_inner[..], &["module `next` at pkg//in/main.tf:1"]].concat());
}

#[test]
fn a_folder_of_a_package_is_read_or_says_why_not() {
    let package = package(&[
        ("a/main.tf", "provider \"a\" {}"),
        ("a/a.tftest.hcl", "provider \"tested\" {}"),
        ("linked", "-> a"),
        ("computed/main.tf", &call("m", "../${lower(\"A\")}")),
        ("broken/main.tf", "a {"),
        ("damaged/main.tf", "unreadable"),
        ("dangling/main.tf", &(call("a", "../a") + &call("m", "./gone"))),
        ("escaping/main.tf", &call("m", "../../m")),
        ("vendored/main.tf", &call("m", "../vendor/m")),
    ]);
    let tree = Tree::of(&[("main.tf", &call("m", "n/m/aws"))]);
    for (path, providers, reason) in [
        ("a", &["a"][..], None),
        ("linked", &["a"], None),
        ("computed", &["a"], None),
        ("gone", &[], Some("the package has no folder `gone`, which main.tf:1 calls")),
        ("broken", &[], Some("pkg//broken/main.tf:1: ")),
        ("damaged", &[], Some("damaged")),
        ("dangling", &["a"], Some("no folder `dangling/gone`, which pkg//dangling/main.tf:4 calls")),
        ("../a", &[], Some("outside the package")),
        ("escaping", &[], Some("outside the package")),
        ("vendor/m", &[], Some("consumers download it")),
        ("vendored", &[], Some("consumers download it")),
    ] {
        let mut root = tree.root();
        let reasons = follow(&mut root, &package, path);
        assert_eq!(types(&root), providers, "{path}");
        assert_eq!(reasons.len(), reason.iter().len(), "{path}: {reasons:?}");
        assert!(reasons.iter().zip(reason).all(|(found, part)| tree.shown(found).contains(part)), "{reasons:?}");
    }
}

#[test]
fn calls_end_at_32_levels() {
    let names: Vec<_> = (0..40).map(|level| format!("{level}/main.tf")).collect();
    let texts: Vec<_> = (1..=40).map(|next| call("m", &format!("../{next}"))).collect();
    let files: Vec<_> = names.iter().zip(&texts).map(|(name, text)| (&**name, &**text)).collect();
    let mut root = Tree::of(&[("main.tf", &call("m", "n/m/aws"))]).root();
    assert_eq!(follow(&mut root, &package(&files), "0"), ["pkg//31/main.tf:1: module calls are nested over 32 deep"]);
}

#[test]
fn a_unit_is_read_over_its_remote_source() {
    let tree =
        Tree::of(&[("terragrunt.hcl", &unit_of("tfr:///n/m/aws?version=1.0.0")), ("a.tf", "provider \"own\" {}")]);
    let mut root = tree.root();
    assert!(root.has_registry_source() && types(&root).is_empty());
    let source = package(&[("a.tf", "provider \"replaced\" {}"), ("b.tf", "provider \"kept\" {}")]);
    let callee = Callee::find(&root.calls.pop().unwrap(), &source, "").unwrap().unwrap();
    let root = callee.resume(root, &Reader::default()).remove(0);
    assert_eq!(types(&root), ["kept", "own"]);
    assert_eq!(steps(&tree, &providers(&root).unwrap()[0].calls[0]), ["unit's source at terragrunt.hcl:2"]);
}

#[test]
fn a_call_is_skipped_for_what_its_source_shows() {
    let direct = [crate::parse("direct.example")];
    for (source, expected) in [
        ("n/m/aws", None),
        ("direct.example/n/m/aws", Some(Unfollowed::Direct)),
        ("github.com/n/m", None),
        ("${var.unset}", Some(Unfollowed::Computed)),
    ] {
        let text = call("m", source);
        let mut root = Tree::of(&[("main.tf", &text)]).root();
        root.skip_unfollowable_calls(&direct);
        assert_eq!(root.skipped_calls.pop().map(|(_, reason)| reason), expected, "{source}");
        let calls = calls_of(&package(&[("main.tf", &text)]), "", &direct);
        assert_eq!(calls.is_empty(), expected == Some(Unfollowed::Direct), "{source}");
    }
}
