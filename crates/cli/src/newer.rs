//! The result of `outdated` as a table.

use mirror::{Item, Newer, Report, listed_up_to};

use crate::table::{self, Row};

pub(crate) const HEADINGS: [&str; 5] = ["Address", "Locked", "Allowed", "Newest", "Held back by"];
/// How many of the lines that hold a version back are named. JSON has all.
const NAMED_LIMITS: usize = 3;

pub(crate) fn cells(item: &Item) -> Option<Row> {
    let Newer { allowed, newest, limits, refusals } = item.newer.as_deref()?;
    let limits = limits.iter().map(|(file, line, constraint)| format!("{file}:{line} (\"{constraint}\")"));
    let reasons = [listed_up_to(NAMED_LIMITS, limits)].into_iter().chain(refusals.iter().cloned());
    let reasons: Vec<_> = reasons.filter(|reason| !reason.is_empty()).collect();
    Some([
        item.subject(),
        item.version.as_ref()?.to_string(),
        allowed.to_string(),
        newest.to_string(),
        reasons.join("; "),
    ])
}

pub(crate) fn rows(report: &Report) -> String {
    let mut rows: Vec<_> = report.items.iter().filter_map(cells).collect();
    if !rows.is_empty() {
        rows.insert(0, HEADINGS.map(str::to_owned));
    }
    let widths = table::widths(rows.iter());
    rows.iter().map(|row| table::padded(row, widths) + "\n").collect()
}
