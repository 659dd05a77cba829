//! A report as text for people.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use indicatif::HumanBytes;
use mirror::{Item, Output, Report, Status, listed_up_to};
use model::Address;

use crate::{printable, ways};

pub(crate) type Row = [String; 5];

/// How many of the root modules that use a version are named. JSON has all.
const NAMED_ROOTS: usize = 20;
const CALLS_REMOTE_MODULE: &str = "it calls other remote modules, so install it with `exec` or `serve`";

pub(crate) fn status(status: Status) -> &'static str {
    match status {
        Status::Added => "added",
        Status::Updated => "updated",
        Status::Unchanged => "unchanged",
        Status::Present => "present",
        Status::Needed => "needed",
        Status::Upgradable => "upgradable",
        Status::Held => "held",
        Status::Ok => "ok",
        Status::Kept => "kept",
        Status::Skipped => "skipped",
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
    // The root modules of a refused version all have to change.
    let shown = if item.status < Status::Unselected { NAMED_ROOTS } else { usize::MAX };
    (!item.used_by.is_empty()).then(|| format!("used by: {}", listed_up_to(shown, &item.used_by)))
}

/// The version, after the one that it replaces if that is known.
pub(crate) fn versions(item: &Item) -> String {
    let versions: Vec<_> = item.previous.iter().chain(&item.version).map(ToString::to_string).collect();
    versions.join(" -> ")
}

pub(crate) fn name(item: &Item) -> String {
    format!("{} {}", item.subject(), versions(item)).trim_end().to_owned()
}

/// The size of these items' packages, each counted once. `None` if the store states none.
pub(crate) fn size<'a>(items: impl IntoIterator<Item = &'a Item>) -> Option<u64> {
    let packages = items.into_iter().flat_map(|item| &item.packages);
    let sizes: BTreeSet<_> = packages.filter_map(|package| Some((package.digest, package.size?))).collect();
    sizes.into_iter().map(|(_, size)| size).reduce(u64::saturating_add)
}

/// Empty unless the report is about sizes.
pub(crate) fn size_cell(report: &Report, item: &Item) -> String {
    size([item]).filter(|_| report.has_sizes).map(|size| HumanBytes(size).to_string()).unwrap_or_default()
}

/// The platforms that the status is about. The mirror may have all of them, and a lock file lack the hash of one.
pub(crate) fn platforms_meant(item: &Item) -> Vec<String> {
    match item.error.as_ref().filter(|_| item.status == Status::Missing) {
        Some(error) => error.lacking_platforms().into_iter().flatten().map(ToString::to_string).collect(),
        None => platforms(item),
    }
}

/// The `oci://` source, unless `init` with that alone would still need the internet, or it is for Terraform, which has none.
pub(crate) fn source(item: &Item) -> Option<&String> {
    item.source
        .as_ref()
        .filter(|_| !item.calls_remote_module && !item.address.as_ref().is_some_and(Address::is_terraforms))
}

/// The root module of an item that is about one of its dependencies, or the `tofumirror.lock` that has it.
pub(crate) fn root(item: &Item) -> Option<String> {
    item.root.clone().filter(|_| item.address.is_some()).or_else(|| item.file.clone())
}

/// One line for each item, for a pipe or a log.
pub(crate) fn rows(report: &Report) -> String {
    let cells = |item: &Item| {
        let place = root(item).or_else(|| pinned_reference(item)).unwrap_or_default();
        [status(item.status).to_owned(), name(item), platforms_meant(item).join(","), place, size_cell(report, item)]
    };
    columns(&report.ordered().into_iter().map(|item| (item, cells(item))).collect::<Vec<_>>()) + &checksum(report)
}

pub(crate) fn widths<'a>(rows: impl Iterator<Item = &'a Row>) -> [usize; 5] {
    rows.fold([0; 5], |widths, row| std::array::from_fn(|column| widths[column].max(row[column].chars().count())))
}

/// A column that is empty in every row is left out.
pub(crate) fn padded(row: &Row, widths: [usize; 5]) -> String {
    let cells = row.iter().zip(widths).filter(|(_, width)| *width > 0).map(|(cell, width)| format!("{cell:width$}"));
    printable::line(cells.collect::<Vec<_>>().join("  ").trim_end())
}

/// The cells of each item in columns, and then the lines that belong to it.
pub(crate) fn columns(rows: &[(&Item, Row)]) -> String {
    let (widths, mut text) = (widths(rows.iter().map(|(_, row)| row)), String::new());
    for (item, row) in rows {
        writeln!(text, "{}", padded(row, widths)).ok();
        let source = source(item).map(|source| format!("source = \"{source}\""));
        let caveat = item.calls_remote_module.then(|| CALLS_REMOTE_MODULE.to_owned());
        for note in source
            .into_iter()
            .chain(caveat)
            .chain(item.notes.iter().cloned())
            .chain(ways::lines(item))
            .chain(used_by(item))
        {
            writeln!(text, "  {}", printable::line(&note)).ok();
        }
    }
    text
}

/// A line in the format of `sha256sum`, so that a bundle can be checked after it is carried across.
pub(crate) fn checksum(report: &Report) -> String {
    let Some(Output { files, tar: Some((_, sha256)), .. }) = &report.output else { return String::new() };
    let name = if let [only] = &files[..] { only.clone() } else { files[0].with_extension("*") };
    format!("{}  {}\n", sha256.hex(), printable::line(&name.to_string_lossy()))
}

/// Such as `3 added, 1 failed`.
pub(crate) fn counts<'a>(items: impl IntoIterator<Item = &'a Item>) -> String {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(item.status).or_insert(0) += 1;
    }
    counts.iter().map(|(kind, count)| format!("{count} {}", status(*kind))).collect::<Vec<_>>().join(", ")
}

/// The counts, and what else the run did.
pub(crate) fn totals(report: &Report, dry_run: bool) -> String {
    let (items, is_empty) = (&report.items, report.items.is_empty());
    let mut text = if is_empty { "nothing to report".to_owned() } else { counts(items) };
    if report.is_by_root && !is_empty {
        let roots = items.iter().map(|item| &item.root).collect::<BTreeSet<_>>().len();
        text = format!("checked {roots} root module{}: {text}", if roots == 1 { "" } else { "s" });
    }
    match &report.output {
        Some(Output { files, tar: Some((size, _)), .. }) if files.len() > 1 => {
            write!(text, "; wrote {} in {} parts", HumanBytes(*size), files.len())
        }
        Some(Output { files, tar: Some((size, _)), .. }) => {
            write!(text, "; wrote {} to `{}`", HumanBytes(*size), files[0].display())
        }
        Some(Output { files, tar: None, .. }) => write!(text, "; wrote `{}`", files[0].display()),
        None => Ok(()),
    }
    .ok();
    if let Some(signature) = report.output.as_ref().and_then(|output| output.signature.as_ref()) {
        write!(text, ", and its signature to `{}`", signature.display()).ok();
    }
    if let Some(size) = size(items).filter(|_| report.has_sizes) {
        write!(text, "; {} in total", HumanBytes(size)).ok();
    }
    if let Some(freed) = report.freed {
        let freed = format!("freed {} in {} blobs", HumanBytes(freed.bytes), freed.blobs);
        text = if is_empty { freed } else { format!("{text}; {freed}") };
    }
    if dry_run {
        text.push_str(" (dry run: nothing was changed)");
    } else if items.iter().any(|item| item.status == Status::Unselected) {
        text.push_str("; to delete the unselected versions, pass `--keep N --yes`");
    } else if items.iter().any(|item| item.status == Status::Denied) {
        text.push_str("; to delete the denied versions, pass `--yes`");
    }
    text
}
