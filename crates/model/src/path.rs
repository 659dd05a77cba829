//! Paths within a package, which always have `/` as their separator.

use std::path::Path;

/// The path without `.`, `..` and empty segments, or `None` if it leaves its root.
pub fn normalize(path: &str) -> Option<String> {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()?),
            name => segments.push(name),
        }
    }
    Some(segments.join("/"))
}

pub const MAX_LINKS: usize = 32;
/// No system follows this many, so a chain that has not ended by then is as good as a cycle.
const ENDLESS: usize = 4 * MAX_LINKS;

#[derive(Debug, thiserror::Error)]
pub enum Unresolved {
    #[error("leads out of the package")]
    LeavesPackage,
    #[error("leads into a cycle of links")]
    Cycle,
    #[error("starts a chain of over {MAX_LINKS} links; point it at its final target")]
    LongChain,
}

/// The name without links in it. `target_of` gives the text of the link at a path, if there is one.
///
/// Links are followed among the package's own names and never on disk, so that none can reach outside it.
pub fn resolve_links<'a>(name: &'a str, target_of: impl Fn(&str) -> Option<&'a str>) -> Result<String, Unresolved> {
    let (mut done, mut left, mut links): (Vec<&str>, Vec<&str>, _) = (Vec::new(), name.rsplit('/').collect(), 0);
    while let Some(segment) = left.pop() {
        match segment {
            "" | "." => continue,
            ".." => drop(done.pop().ok_or(Unresolved::LeavesPackage)?),
            _ => done.push(segment),
        }
        if let Some(target) = target_of(&done.join("/")) {
            links += 1;
            if target.starts_with(['/', '\\']) || Path::new(target).is_absolute() {
                return Err(Unresolved::LeavesPackage);
            } else if links > ENDLESS {
                return Err(Unresolved::Cycle);
            }
            done.pop();
            left.extend(target.rsplit('/'));
        }
    }
    if links > MAX_LINKS { Err(Unresolved::LongChain) } else { Ok(done.join("/")) }
}
