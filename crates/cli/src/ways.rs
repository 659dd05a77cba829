//! The result of `why` in words.

use mirror::{Item, Step};

/// One line for each step, each indented below the one that leads to it. Ways that start alike share those lines.
pub(crate) fn lines(item: &Item) -> Vec<String> {
    let mut ways: Vec<Vec<_>> = item.ways.iter().map(|way| way.iter().map(step).collect()).collect();
    ways.sort();
    let (mut lines, mut last) = (Vec::new(), &Vec::new());
    for way in &ways {
        let shared = way.iter().zip(last).take_while(|(own, earlier)| own == earlier).count();
        lines.extend(way.iter().enumerate().skip(shared).map(|(depth, text)| "  ".repeat(depth) + text));
        last = way;
    }
    lines
}

/// Each way in one line, for a table's cell.
pub(crate) fn inline(item: &Item) -> impl Iterator<Item = String> {
    item.ways.iter().map(|way| way.iter().map(step).collect::<Vec<_>>().join(" > "))
}

fn step(Step { subject, place, address, version, constraint }: &Step) -> String {
    let Some(address) = address else { return format!("{subject} ({place})") };
    let version = version.as_ref().map(ToString::to_string).unwrap_or_default();
    let constraint = (!constraint.is_empty() && *constraint != version).then(|| format!(", for \"{constraint}\""));
    format!("{subject} ({place}): {address} {version}").trim_end().to_owned() + &constraint.unwrap_or_default()
}
