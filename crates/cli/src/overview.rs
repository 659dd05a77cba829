//! A report for someone who reads it on a screen: problems and changes first, and the other items as a count.

use mirror::{Item, Report, Status};
use model::Program;

use crate::table;

pub(crate) const HOW_TO_LIST: &str = " (`--verbose` lists them)";

pub(crate) struct Overview<'a> {
    /// Problems, then changes, then the rest, unless the report is by root module.
    pub(crate) shown: Vec<&'a Item>,
    /// Items that are as they should be, and have nothing else to say.
    pub(crate) folded: Vec<&'a Item>,
}

impl<'a> Overview<'a> {
    pub(crate) fn of(report: &'a Report) -> Self {
        let is_routine = |item: &Item| matches!(item.status, Status::Unchanged | Status::Ok | Status::Kept);
        let is_foldable = |item: &&Item| is_routine(item) && item.notes.is_empty() && item.warnings.is_empty();
        let (mut folded, mut shown): (Vec<_>, Vec<_>) = report.ordered().into_iter().partition(is_foldable);
        if !report.is_by_root {
            // A count of one would take as much room as the item.
            if folded.len() == 1 {
                shown.append(&mut folded);
            }
            shown.sort_by_key(|item| (!item.status.is_failure(), is_routine(item)));
        }
        Self { shown, folded }
    }
}

/// For a terminal with this many columns. References and digests are left out, since they fill a line by themselves.
pub(crate) fn rows(report: &Report, columns: usize) -> String {
    let (Overview { shown, folded }, default_host) = (Overview::of(report), format!("{}/", Program::Tofu.registry()));
    let rows = |lists_platforms| {
        let cells = |item: &Item| {
            let name = table::name(item).trim_start_matches(&default_host).to_owned();
            let (status, root) = (table::status(item.status).to_owned(), table::root(item).unwrap_or_default());
            [status, name, platforms(item, lists_platforms), root, table::size_cell(report, item)]
        };
        shown.iter().map(|item| (*item, cells(item))).collect::<Vec<_>>()
    };
    let widths = table::widths(rows(true).iter().map(|(_, row)| row)).into_iter().filter(|width| *width > 0);
    let fits = widths.map(|width| width + 2).sum::<usize>() <= columns + 2;
    let mut text = table::columns(&rows(fits));
    // The total of a report by root module counts them.
    if !folded.is_empty() && !report.is_by_root {
        text = format!("{text}{}{HOW_TO_LIST}\n", table::counts(folded));
    }
    text + &table::checksum(report)
}

fn platforms(item: &Item, is_listed: bool) -> String {
    let text = match table::platforms_meant(item) {
        many if many.len() > 1 && !is_listed => format!("{} platforms", many.len()),
        platforms => platforms.join(","),
    };
    match &item.error {
        Some(error) if error.is_missing_hash() && text.is_empty() => "lock file hashes".to_owned(),
        Some(error) if error.is_missing_hash() => format!("lock file hash for {text}"),
        _ => text,
    }
}
