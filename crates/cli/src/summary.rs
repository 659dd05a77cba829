//! A report as a Markdown table, for a CI job's summary page.

use std::io::Write;
use std::path::Path;

use fs_err::File;
use mirror::{Item, Report};

use crate::error::Error;
use crate::{hint, table};

/// Opened before the run, so that a wrong path is reported before anything is changed.
pub(crate) fn open(path: &Path) -> Result<File, Error> {
    let file = fs_err::OpenOptions::new().create(true).append(true).open(path);
    file.map_err(Error::SummaryFile)
}

pub(crate) fn append(mut file: File, report: &Report, dry_run: bool) -> std::io::Result<()> {
    let rows: String = report.items.iter().map(row).collect();
    let head = "| Status | Address | Version | Platforms | Signature | Where | Notes |\n|---|---|---|---|---|---|---|";
    let text = format!("\n### tofumirror: {}\n\n{head}\n{rows}", table::totals(report, dry_run));
    // One write, so that the shards of a job can share a file.
    file.write_all(text.as_bytes())
}

fn row(item: &Item) -> String {
    let notes =
        hint::error_with_hint(item).into_iter().chain(item.warnings.iter().cloned()).chain(table::used_by(item));
    let cells = [
        table::status(item.status).to_owned(),
        item.subject(),
        item.version.as_ref().map(ToString::to_string).unwrap_or_default(),
        table::platforms(item).join(", "),
        item.signature.map(|signature| signature.to_string()).unwrap_or_default(),
        item.root.clone().or_else(|| item.source.clone()).or_else(|| table::pinned_reference(item)).unwrap_or_default(),
        notes.collect::<Vec<_>>().join(". "),
    ];
    format!("| {} |\n", cells.map(|cell| escaped(&cell)).join(" | "))
}

/// Text from a registry must not become markup, a link or a new cell.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if "\\|`*[]<>&".contains(c) {
            escaped.push('\\');
        }
        escaped.push(if c.is_control() { ' ' } else { c });
    }
    escaped
}
