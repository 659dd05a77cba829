//! A report as text for people.

use std::collections::BTreeMap;
use std::fmt::Write;

use indicatif::HumanBytes;
use mirror::{Item, Output, Report, Status};

use crate::printable;

pub(crate) fn status(status: Status) -> &'static str {
    match status {
        Status::Added => "added",
        Status::Updated => "updated",
        Status::Unchanged => "unchanged",
        Status::Present => "present",
        Status::Ok => "ok",
        Status::Kept => "kept",
        Status::Unselected => "unselected",
        Status::Denied => "denied",
        Status::Deleted => "deleted",
        Status::Removed => "removed",
        Status::Outdated => "outdated",
        Status::Unknown => "unknown",
        Status::Missing => "missing",
        Status::Refused => "refused",
        Status::Failed => "failed",
        Status::Conflict => "conflict",
    }
}

pub(crate) fn platforms(item: &Item) -> Vec<String> {
    item.packages.iter().filter_map(|package| package.platform.as_ref().map(ToString::to_string)).collect()
}

/// `repository:tag@digest`, as far as it is known.
pub(crate) fn pinned_reference(item: &Item) -> Option<String> {
    let reference = item.reference.as_ref()?;
    Some(item.digest.map_or_else(|| reference.clone(), |digest| format!("{reference}@{digest}")))
}

pub(crate) fn used_by(item: &Item) -> Option<String> {
    (!item.used_by.is_empty()).then(|| format!("used by: {}", item.used_by.join(", ")))
}

/// One line for each item, in columns, and then the lines that belong to it.
pub(crate) fn rows(report: &Report) -> String {
    let cells = |item: &Item| {
        let place =
            item.root.clone().filter(|_| item.address.is_some()).or_else(|| pinned_reference(item)).unwrap_or_default();
        [status(item.status).to_owned(), item.name(), platforms(item).join(","), place]
    };
    let rows: Vec<_> = report.items.iter().map(cells).collect();
    let widths: [usize; 4] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let mut text = String::new();
    for (row, item) in rows.iter().zip(&report.items) {
        let padded =
            row.iter().zip(widths).filter(|(_, width)| *width > 0).map(|(cell, width)| format!("{cell:width$}"));
        writeln!(text, "{}", printable::line(padded.collect::<Vec<_>>().join("  ").trim_end())).ok();
        let source = item.source.iter().map(|source| format!("source = \"{source}\""));
        for note in source.chain(item.notes.iter().cloned()).chain(used_by(item)) {
            writeln!(text, "  {}", printable::line(&note)).ok();
        }
    }
    if let Some(Output { files, tar: Some((_, sha256)) }) = &report.output {
        // In the format of `sha256sum`, so that the bundle can be checked after it is carried across.
        let name = if let [only] = &files[..] { only.clone() } else { files[0].with_extension("*") };
        writeln!(text, "{}  {}", sha256.hex(), printable::line(&name.to_string_lossy())).ok();
    }
    text
}

/// Such as `3 added, 1 failed`.
pub(crate) fn totals(report: &Report, dry_run: bool) -> String {
    let mut counts = BTreeMap::new();
    for item in &report.items {
        *counts.entry(item.status).or_insert(0) += 1;
    }
    let parts: Vec<_> = counts.iter().map(|(kind, count)| format!("{count} {}", status(*kind))).collect();
    let mut text = if parts.is_empty() { "nothing to report".to_owned() } else { parts.join(", ") };
    match &report.output {
        Some(Output { files, tar: Some((size, _)) }) if files.len() > 1 => {
            write!(text, "; wrote {} in {} parts", HumanBytes(*size), files.len())
        }
        Some(Output { files, tar: Some((size, _)) }) => {
            write!(text, "; wrote {} to `{}`", HumanBytes(*size), files[0].display())
        }
        Some(Output { files, tar: None }) => write!(text, "; wrote `{}`", files[0].display()),
        None => Ok(()),
    }
    .ok();
    if let Some(freed) = report.freed {
        let freed = format!("freed {} in {} blobs", HumanBytes(freed.bytes), freed.blobs);
        text = if parts.is_empty() { freed } else { format!("{text}; {freed}") };
    }
    if dry_run {
        text.push_str(" (dry run: nothing was changed)");
    } else if counts.contains_key(&Status::Unselected) {
        text.push_str("; to delete the unselected versions, pass `--keep N --yes`");
    } else if counts.contains_key(&Status::Denied) {
        text.push_str("; to delete the denied versions, pass `--yes`");
    }
    text
}
