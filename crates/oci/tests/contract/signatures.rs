//! Copying cosign's signatures, in both of its forms, from each kind of store to each other kind.

use serde_json::json;
use tofumirror_oci::{
    Annotations, Descriptor, Digest, MANIFEST, Manifest, ReadOnlyTarget, Target, copy_signatures, has_new_signatures,
    signature_tags, signatures_of,
};

use crate::samples::{TYPE, digest_of, foreign, layers_below, push_blob, push_index, tags};
use crate::store::{Kind, Store, run};

#[derive(Clone, Copy, Debug)]
enum Form {
    /// cosign 2: a layer of the manifest that has the `.sig` tag.
    Tag,
    /// cosign 3: a manifest with a subject.
    Referrer,
}

impl Form {
    async fn sign(self, target: &dyn Target, subject: &Descriptor, signature: &str) {
        let [fallback, tag, _] = signature_tags(subject.digest);
        let mut json = json!({
            "schemaVersion": 2, "mediaType": MANIFEST, "artifactType": TYPE, "config": Descriptor::empty_config(),
            "layers": [push_blob(target, signature.as_bytes()).await], "x-vendor": "kept",
        });
        match self {
            Self::Tag => assert!(target.tag(&tag, &foreign(&json).await, None).await.unwrap()),
            Self::Referrer => {
                json["subject"] = json!(subject);
                let referrer = foreign(&json).await;
                target.push_manifest(&referrer).await.unwrap();
                if target.referrers(subject.digest).await.unwrap().is_none() {
                    let index = Manifest::index(None, vec![referrer.descriptor()], Annotations::new()).unwrap();
                    assert!(target.tag(&fallback, &index, None).await.unwrap());
                }
            }
        }
    }

    /// The signatures of `subject`, found as cosign would look for them.
    async fn read(self, source: &dyn ReadOnlyTarget, subject: Digest) -> Vec<String> {
        let [fallback, tag, _] = signature_tags(subject);
        let roots: Vec<Digest> = match (self, source.referrers(subject).await.unwrap()) {
            (Self::Tag, _) => digest_of(source, &tag).await.into_iter().collect(),
            (Self::Referrer, Some(listed)) => listed.iter().map(|entry| entry.digest).collect(),
            (Self::Referrer, None) => digest_of(source, &fallback).await.into_iter().collect(),
        };
        let mut signatures = Vec::new();
        for root in roots {
            let manifest = source.manifest(root).await.unwrap().unwrap();
            let has_unknown_field = String::from_utf8_lossy(manifest.bytes()).contains("x-vendor");
            assert!(has_unknown_field || !manifest.document().children().is_empty());
            signatures.extend(layers_below(source, root).await);
        }
        signatures.sort();
        signatures
    }
}

/// Copies, and checks that `has_new_signatures` predicts the result without writing and is false afterwards.
async fn copy(source: &dyn ReadOnlyTarget, target: &dyn Target, subject: Digest) -> bool {
    let before = tags(target).await;
    let predicted = has_new_signatures(source, target, subject).await.unwrap();
    assert_eq!(tags(target).await, before);
    assert_eq!(copy_signatures(source, target, subject).await.unwrap(), predicted);
    assert!(!has_new_signatures(source, target, subject).await.unwrap());
    assert!(!copy_signatures(source, target, subject).await.unwrap());
    predicted
}

async fn check_pair(form: Form, from: &Store, to: &Store) {
    let name = format!("{:?}-to-{:?}", from.kind, to.kind).to_lowercase();
    let (signed, target) = (from.target(&name), to.target(&name));
    let index = push_index(&*signed, "1.0.0", &["one", "two"]).await;
    push_index(&*target, "1.0.0", &["one", "two"]).await;
    let (subject, children) = (index.digest(), index.document().children());

    // The children of an unsigned index are not examined.
    form.sign(&*signed, &children[0], "first child").await;
    let source = from.reopen(&name).await;
    assert_eq!(signatures_of(&*source, subject).await.unwrap(), [], "{name}");
    assert!(!copy(&*source, &*target, subject).await, "{name}");

    form.sign(&*signed, &index.descriptor(), "from the source").await;
    form.sign(&*target, &index.descriptor(), "from the target").await;
    let source = from.reopen(&name).await;
    assert_eq!(signatures_of(&*source, subject).await.unwrap().len(), 1, "{name}");
    assert!(copy(&*source, &*target, subject).await, "{name}");

    // Now only a child has something new.
    form.sign(&*signed, &children[1], "second child").await;
    assert!(copy(&*from.reopen(&name).await, &*target, subject).await, "{name}");

    let result = to.reopen(&name).await;
    assert_eq!(form.read(&*result, subject).await, ["from the source", "from the target"], "{name}");
    assert_eq!(form.read(&*result, children[0].digest).await, ["first child"], "{name}");
    assert_eq!(form.read(&*result, children[1].digest).await, ["second child"], "{name}");
    // A read-only target gives the same answers.
    assert!(!has_new_signatures(&*source, &*result, subject).await.unwrap(), "{name}");
    assert!(has_new_signatures(&*result, &*source, subject).await.unwrap(), "{name}");
}

fn check_every_pair(form: Form) {
    let stores = Kind::ALL.map(|kind| (Store::new(kind), Store::new(kind)));
    run(async {
        for (from, _) in &stores {
            for (_, to) in &stores {
                check_pair(form, from, to).await;
            }
        }
    });
}

#[test]
fn signatures_under_a_tag_are_merged_between_any_two_stores() {
    check_every_pair(Form::Tag);
}

#[test]
fn referrers_are_merged_between_any_two_stores() {
    check_every_pair(Form::Referrer);
}
