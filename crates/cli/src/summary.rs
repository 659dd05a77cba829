//! A report as a Markdown table, for a CI job's summary page.

use std::io::{self, Read, Write};
use std::path::Path;

use fs_err::File;
use mirror::{Item, Report};

use crate::error::Error;
use crate::overview::Overview;
use crate::{hint, newer, table, ways};

/// The endings of the text files that a set, its settings or a store consist of.
const INPUT_ENDINGS: [&str; 11] =
    ["tf", "tofu", "hcl", "lock", "json", "jsonl", "tfvars", "tfstate", "yaml", "yml", "pem"];

/// Opened before the run, so that a wrong path is reported before anything is changed.
pub(crate) fn open(path: &Path) -> Result<File, Error> {
    if may_be_input(path) {
        let reason = format!("`{}` is not a Markdown file, and adding to it would damage it", path.display());
        return Err(Error::SummaryFile(io::Error::other(reason)));
    }
    let file = fs_err::OpenOptions::new().create(true).append(true).open(path);
    file.map_err(Error::SummaryFile)
}

/// Whether the file exists, and is a configuration, or is binary as a bundle and its parts are.
fn may_be_input(path: &Path) -> bool {
    let Some(path) = path.canonicalize().ok().filter(|path| path.is_file()) else { return false };
    let mut start = Vec::new();
    File::open(&path).and_then(|file| file.take(8192).read_to_end(&mut start)).ok();
    let is_configuration = path.extension().is_some_and(|end| INPUT_ENDINGS.iter().any(|it| end == *it));
    start.contains(&0) || (is_configuration && !start.is_empty())
}

pub(crate) fn append(mut file: File, report: &Report, dry_run: bool) -> io::Result<()> {
    let Overview { mut shown, folded } = Overview::of(report);
    let newer: String = shown.extract_if(.., |item| item.newer.is_some()).filter_map(newer::cells).map(line).collect();
    let mut text = format!("\n### tofumirror: {}\n", table::totals(report, dry_run));
    if !newer.is_empty() {
        text = format!("{text}\n{}|---|---|---|---|---|\n{newer}", line(newer::HEADINGS.map(str::to_owned)));
    }
    if !shown.is_empty() {
        text += &rows(&shown);
    }
    if !folded.is_empty() {
        let counts = table::counts(folded.iter().copied());
        text = format!("{text}\n<details><summary>{counts}</summary>\n{}\n</details>\n", rows(&folded));
    }
    // One write, so that the shards of a job can share a file.
    file.write_all(text.as_bytes())
}

fn rows(items: &[&Item]) -> String {
    let head = "| Status | Address | Version | Platforms | Signature | Where | Notes |\n|---|---|---|---|---|---|---|";
    format!("\n{head}\n{}", items.iter().copied().map(row).collect::<String>())
}

fn row(item: &Item) -> String {
    let notes = hint::error_with_hint(item)
        .into_iter()
        .chain(item.warnings.iter().map(hint::warning))
        .chain(item.notes.iter().filter(|_| item.file.is_some()).cloned())
        .chain(ways::inline(item))
        .chain(table::used_by(item));
    let cells = [
        table::status(item.status).to_owned(),
        item.subject(),
        table::versions(item),
        table::platforms_meant(item).join(", "),
        item.signature.map(|signature| signature.to_string()).unwrap_or_default(),
        item.root
            .clone()
            .or_else(|| item.file.clone())
            .or_else(|| table::source(item).cloned())
            .or_else(|| table::pinned_reference(item))
            .unwrap_or_default(),
        notes.collect::<Vec<_>>().join(". "),
    ];
    line(cells)
}

fn line<const N: usize>(cells: [String; N]) -> String {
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
