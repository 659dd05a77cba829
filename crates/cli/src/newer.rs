//! The result of `outdated` as a table.

use mirror::{Item, Newer, Report, listed_up_to};

use crate::printable;
use crate::table::{self, Row};

pub(crate) const HEADINGS: [&str; 5] = ["Address", "Locked", "Allowed", "Newest", "Held back by"];
/// How many of the lines that hold a version back, or of the root modules, are named. JSON has all.
const NAMED: usize = 3;

pub(crate) fn cells(item: &Item) -> Option<Row> {
    let Newer { allowed, newest, limits, refusals } = item.newer.as_deref()?;
    let limits = limits.iter().map(|(file, line, constraint)| format!("{file}:{line} (\"{constraint}\")"));
    let reasons = [listed_up_to(NAMED, limits)].into_iter().chain(refusals.iter().cloned());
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
    let rows: Vec<_> = report.items.iter().filter_map(|item| Some((item, cells(item)?))).collect();
    let headings = (!rows.is_empty()).then(|| HEADINGS.map(str::to_owned));
    let widths = table::widths(rows.iter().map(|(_, row)| row).chain(&headings));
    let mut lines = Vec::from_iter(headings.map(|row| table::padded(&row, widths)));
    for of_address in rows.chunk_by(|(a, _), (b, _)| a.address == b.address) {
        for (item, row) in of_address {
            lines.push(table::padded(row, widths));
            // Only the root modules tell such rows apart.
            let roots = (of_address.len() > 1).then(|| listed_up_to(NAMED, &item.used_by));
            lines.extend(roots.map(|roots| printable::line(&format!("  used by: {roots}"))));
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}
