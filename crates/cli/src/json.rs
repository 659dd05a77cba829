//! A report as JSON. `docs/output.md` documents these names, so scripts depend on them.

use std::collections::BTreeMap;

use mirror::{Item, Newer, Package, Report, Step};
use model::Place;
use serde_json::{Value, json};

use crate::{hint, table};

pub(crate) fn document(report: &Report, dry_run: bool) -> String {
    // Scripts expect each item of `lock` to have a root module.
    let (blocks, items): (Vec<_>, Vec<_>) = report.items.iter().partition(|item| item.file.is_some());
    let mut document = json!({ "schema": 1, "items": items.into_iter().map(item).collect::<Vec<_>>() });
    if let Some(first) = blocks.first() {
        document["project_lock"] =
            json!({ "file": first.file, "items": blocks.iter().copied().map(item).collect::<Vec<_>>() });
    }
    if dry_run {
        document["dry_run"] = true.into();
    }
    if let Some(output) = &report.output {
        let files: Vec<_> = output.files.iter().map(|file| file.to_string_lossy()).collect();
        let (size, sha256) = output.tar.map(|(size, sha256)| (size, sha256.hex())).unzip();
        document["output"] = json!({ "files": files, "size": size, "sha256": sha256 });
        if let Some(signature) = &output.signature {
            document["output"]["signature"] = signature.to_string_lossy().into();
        }
    }
    if report.has_sizes {
        document["size"] = table::size(&report.items).into();
    }
    if let Some(freed) = report.freed {
        document["freed"] = json!({ "blobs": freed.blobs, "size": freed.bytes });
    }
    format!("{document:#}\n")
}

pub(crate) fn config(text: &str, report: &Report) -> String {
    format!(
        "{:#}\n",
        json!({ "schema": 1, "items": report.items.iter().map(item).collect::<Vec<_>>(), "config": text })
    )
}

fn item(item: &Item) -> Value {
    let platform = |package: &Package| package.platform.as_ref().map(ToString::to_string);
    // Scripts compare these between runs and stores, so what only some runs know is kept out of them.
    let packages =
        item.packages.iter().map(|it| json!({ "platform": platform(it), "digest": it.digest, "size": it.size }));
    let h1: BTreeMap<_, _> = item.packages.iter().filter_map(|it| platform(it).zip(it.h1.first())).collect();
    let downloads = item
        .packages
        .iter()
        .filter_map(|it| Some(json!({ "platform": platform(it), "url": it.download_url.as_ref()? })));
    let mut value = json!({
        "kind": item.kind(),
        "address": item.subject(),
        "version": item.version.as_ref().map(ToString::to_string),
        "platforms": table::platforms(item),
        "packages": packages.collect::<Vec<_>>(),
        "h1": h1,
        "downloads": downloads.collect::<Vec<_>>(),
        "status": table::status(item.status),
        "reference": item.reference,
        "digest": item.digest,
        "signature": item.signature.map(|signature| signature.to_string()),
        "signer": item.signer,
        "released_at": item.released_at.map(|time| humantime::format_rfc3339_seconds(time).to_string()),
        "warnings": item.warnings.iter().map(hint::warning).collect::<Vec<_>>(),
        "error": hint::error_with_hint(item),
    });
    if !item.calls.is_empty() {
        let call = |(subject, place): (&str, &Place)| json!({ "call": subject, "place": place.to_string() });
        value["calls"] = item.calls.iter().map(|path| path.calls().into_iter().map(call).collect::<Value>()).collect();
    }
    if !item.ways.is_empty() {
        value["ways"] = item.ways.iter().map(|way| way.iter().map(step).collect::<Value>()).collect();
    }
    if let Some(Newer { allowed, newest, limits, refusals }) = item.newer.as_deref() {
        let limit = |(file, line, constraint): &(_, _, _)| json!({ "place": format!("{file}:{line}"), "constraint": constraint });
        (value["allowed"], value["newest"]) = (allowed.to_string().into(), newest.to_string().into());
        (value["held_by"], value["refusals"]) = (limits.iter().map(limit).collect(), json!(refusals));
    }
    let previous = &item.previous.as_ref().map(ToString::to_string);
    let texts = [("source", &item.source), ("commit", &item.commit), ("root", &item.root), ("previous", previous)];
    for (key, text) in texts {
        if let Some(text) = text {
            value[key] = text.as_str().into();
        }
    }
    for (key, list) in [("notes", &item.notes), ("exclude", &item.exclude), ("used_by", &item.used_by)] {
        if !list.is_empty() {
            value[key] = list.clone().into();
        }
    }
    value
}

fn step(Step { subject, place, address, version, constraint }: &Step) -> Value {
    let (address, version) = (address.as_ref().map(ToString::to_string), version.as_ref().map(ToString::to_string));
    let constraint = Some(constraint).filter(|text| !text.is_empty());
    json!({ "call": subject, "place": place.to_string(), "address": address, "version": version, "constraint": constraint })
}
