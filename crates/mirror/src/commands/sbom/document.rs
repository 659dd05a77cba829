//! The document, in the JSON format of `CycloneDX` 1.6. It has no clock, so the same mirror gives the same bytes.

use std::collections::{BTreeMap, BTreeSet};

use model::{Address, Platform};
use oci::Digest;
use package::{BuildInfo, GoModule, Program};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::entry::Entry;
use crate::report::{Item, Package};

/// What a segment of a package URL has to escape.
const PURL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~');
const MIRROR: &str = "mirror";

/// Every component is at the top level, since not every scanner reads nested ones.
#[derive(Default)]
struct Document {
    packages: Vec<Value>,
    /// By package URL.
    libraries: BTreeMap<String, Value>,
    /// A package of which nothing is known has no entry, because an empty one would mean that it has no dependencies.
    dependencies: BTreeMap<String, BTreeSet<String>>,
    not_examined: Vec<String>,
    /// What could not be listed at all.
    omitted: Vec<String>,
}

/// `omitted` says what the entries leave out.
pub(super) fn cyclonedx(entries: &[Entry], omitted: Vec<String>) -> String {
    let mut document = Document { omitted, ..Document::default() };
    for entry @ Entry { item, .. } in entries {
        for package in &item.packages {
            document.add(entry, package);
        }
        document
            .omitted
            .extend(item.error.iter().filter(|_| !entry.is_whole).map(|error| format!("{}: {error}", item.name())));
    }
    let mut value = document.into_json();
    value["serialNumber"] = uuid(Digest::of(value.to_string().as_bytes())).into();
    format!("{value:#}\n")
}

impl Document {
    fn add(&mut self, Entry { item, roots, programs, .. }: &Entry, package: &Package) {
        let (name, version) = (item.subject(), item.version.as_ref().map(ToString::to_string).unwrap_or_default());
        let platform = package.platform.as_ref().map(|platform| format!("/{platform}")).unwrap_or_default();
        let mut id = format!("{name}@{version}{platform}");
        // A rewound branch can be at one commit twice.
        if self.dependencies.get(MIRROR).is_some_and(|all| all.contains(&id)) {
            id = format!("{id}#{}", self.packages.len());
        }
        let program = programs.get(package.platform.as_ref().unwrap_or(&Platform::ANY));
        let reason = program.and_then(|program| {
            program.as_ref().map_or(Some("the package could not be read"), |it| it.why_not_examined())
        });
        let info = program.and_then(|it| if let Program::Go(info) = &**it.as_ref().ok()? { Some(info) } else { None });
        let facts = [
            ("kind", Some(item.kind().to_owned())),
            ("platform", package.platform.as_ref().map(ToString::to_string)),
            ("h1", package.h1.first().cloned()),
            ("commit", item.commit.clone()),
            ("reference", item.reference.clone()),
            ("digest", item.digest.map(|digest| digest.to_string())),
            ("signature", item.signature.map(|signature| signature.to_string())),
            ("signer", item.signer.clone()),
            ("go-version", info.map(|info| info.go_version.clone())),
            ("examined", program.map(|_| reason.is_none().to_string())),
            ("not-examined", reason.map(str::to_owned)),
            ("error", item.error.as_ref().map(ToString::to_string)),
        ];
        let facts = facts.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let hashes = package.digest.map(|digest| json!({ "alg": "SHA-256", "content": digest.hex() }));
        self.packages.push(json!({
            "bom-ref": id,
            "type": if program.is_some() { "application" } else { "library" },
            "name": name,
            "version": version,
            "hashes": Vec::from_iter(hashes),
            "properties": properties(facts.chain(roots.iter().map(|root| ("root", root.clone())))),
        }));
        if let Some(info) = info {
            let libraries = self.add_libraries(info, item);
            self.dependencies.insert(id.clone(), libraries);
        }
        self.not_examined.extend(reason.map(|_| id.clone()));
        self.dependencies.entry(MIRROR.to_owned()).or_default().insert(id);
    }

    /// Returns their package URLs.
    fn add_libraries(&mut self, info: &BuildInfo, item: &Item) -> BTreeSet<String> {
        let main = info.main.clone().map(|main| with_release_version(main, item));
        let modules = main.iter().chain(&info.dependencies).map(library);
        let all = modules.chain([standard_library(&info.go_version)]);
        all.map(|(purl, component)| {
            self.libraries.insert(purl.clone(), component);
            purl
        })
        .collect()
    }

    fn into_json(self) -> Value {
        let dependencies: Vec<_> =
            self.dependencies.iter().map(|(id, all)| json!({ "ref": id, "dependsOn": all })).collect();
        let compositions = [
            (!self.omitted.is_empty()).then(|| json!({ "aggregate": "incomplete", "dependencies": [MIRROR] })),
            (!self.not_examined.is_empty())
                .then(|| json!({ "aggregate": "unknown", "dependencies": self.not_examined })),
        ];
        let tool = json!({ "type": "application", "name": "tofumirror", "version": env!("CARGO_PKG_VERSION") });
        json!({
            "bomFormat": "CycloneDX",
            "specVersion": "1.6",
            "version": 1,
            "metadata": {
                "tools": { "components": [tool] },
                // trivy rejects a document whose subject has a type such as `data`.
                "component": { "bom-ref": MIRROR, "type": "application", "name": MIRROR },
                "properties": properties(self.omitted.into_iter().map(|what| ("omitted", what))),
            },
            "components": self.packages.into_iter().chain(self.libraries.into_values()).collect::<Vec<_>>(),
            "dependencies": dependencies,
            "compositions": compositions.into_iter().flatten().collect::<Vec<_>>(),
        })
    }
}

fn properties(all: impl Iterator<Item = (&'static str, String)>) -> Vec<Value> {
    all.map(|(name, value)| json!({ "name": format!("tofumirror:{name}"), "value": value })).collect()
}

/// Before Go 1.24, a program that is built in a checkout has no version, so advisories about itself would not match.
fn with_release_version(main: GoModule, item: &Item) -> GoModule {
    let own_name = match &item.address {
        Some(Address::Provider(provider)) => provider.file_stem(),
        _ => "opentofu".to_owned(),
    };
    let is_its_own = main.path.split('/').any(|segment| segment.eq_ignore_ascii_case(&own_name));
    let released = item.version.as_ref().filter(|_| is_its_own).map(|version| format!("v{version}"));
    GoModule { version: main.version.or(released), ..main }
}

fn library(GoModule { path, version }: &GoModule) -> (String, Value) {
    let segments: Vec<_> = path.split('/').map(|segment| utf8_percent_encode(segment, PURL).to_string()).collect();
    let suffix = version.as_ref().map(|version| format!("@{}", utf8_percent_encode(version, PURL))).unwrap_or_default();
    let purl = format!("pkg:golang/{}{suffix}", segments.join("/"));
    let mut component = json!({ "bom-ref": purl, "type": "library", "name": path, "purl": purl });
    if let Some(version) = version {
        component["version"] = format!("{version:.1024}").into();
    }
    (purl, component)
}

/// Some scanners find its advisories by the package URL, and others by the CPE.
fn standard_library(go_version: &str) -> (String, Value) {
    let number = go_version.split([' ', '-']).find_map(|word| word.strip_prefix("go"));
    let number = number.filter(|number| number.chars().all(|it| it.is_ascii_alphanumeric() || it == '.'));
    let (purl, mut component) = library(&GoModule { path: "stdlib".to_owned(), version: number.map(str::to_owned) });
    if let Some(number) = number {
        component["cpe"] = format!("cpe:2.3:a:golang:go:{number}:-:*:*:*:*:*:*").into();
    }
    (purl, component)
}

/// Version 8 is for a UUID that an application derives by its own method.
fn uuid(digest: Digest) -> String {
    let hex = digest.hex();
    format!("urn:uuid:{}-{}-8{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32])
}
