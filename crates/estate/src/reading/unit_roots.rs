//! Decides which of Terragrunt's units and stacks are run, and reads those.

use std::path::Path;
use std::sync::Arc;

use super::found::Found;
use super::units::UnitReader;
use super::uses::Uses;
use crate::error::Error;
use crate::folders::mounts::Mounts;
use crate::folders::stack_scope::{StackScope, TopStack};
use crate::needs::root::Root;
use crate::options::Options;
use crate::terragrunt::{FromStack, STACK_FILE};
use crate::warning::Warning;

pub(super) fn terragrunt_roots(
    options: &Options,
    found: &[Found<'_>],
    units: &mut UnitReader<'_>,
    mounts: &Mounts,
) -> (Vec<Root>, Vec<Warning>) {
    let mut stacks = Vec::new();
    for it in found.iter().filter(|it| it.listing.names.contains(STACK_FILE)) {
        let relative = it.listing.relative.clone();
        let excluded = options.excluded.clone();
        let top = Arc::new(TopStack { path: it.path.to_owned(), relative, excluded, count: 0.into() });
        stacks.push((
            it,
            units.stack(&StackScope { mounts: mounts.clone(), top }, it.path, &it.folder, FromStack::default()),
        ));
    }
    // What a stack copies is a template, which cannot be read without the stack's `values`.
    let templates = units.uses.members.clone();
    let is_template = |it: &Found<'_>| templates.contains(&it.folder.key());
    let is_root = |(it, roots): &(&Found<'_>, Vec<Root>)| !is_template(it) || roots.iter().any(is_over_stack_limit);
    let mut roots: Vec<_> = stacks.into_iter().filter(is_root).flat_map(|(_, roots)| roots).collect();
    let found = found.iter().filter(|it| it.listing.is_unit() && !is_template(it));
    let read: Vec<_> = found.map(|it| (it, units.unit(mounts, it.path, &it.folder, FromStack::default()))).collect();
    let mut warnings = Vec::new();
    for (it, root) in read {
        match role(it, &root, &units.uses, &mounts.absolute(it.path)) {
            UnitRole::Run => roots.push(root),
            role => {
                units.uses.unknown_sources.retain(|(unit, _)| *unit != root.name());
                if let UnitRole::Unclear(role) = role {
                    warnings.push(Warning::UnitNotRun { folder: it.path.to_owned(), role });
                }
            }
        }
    }
    (roots, warnings)
}

enum UnitRole {
    Run,
    /// Its file is there for other units to include.
    Shared,
    /// It is taken to be only for others to use, for this reason.
    Unclear(&'static str),
}

/// A stack that contains itself is its own template, and would otherwise go unreported.
fn is_over_stack_limit(root: &Root) -> bool {
    matches!(root.error, Some(Error::StackTooLarge { .. }))
}

fn role(found: &Found<'_>, unit: &Root, uses: &Uses, absolute: &Path) -> UnitRole {
    let has_module = !uses.without_source.contains(absolute) || found.listing.has_module();
    let is_complete = unit.error.is_none() && unit.doubts.is_empty();
    match (uses.sources.contains(&found.folder.key()), uses.inclusion(absolute)) {
        (false, None) => UnitRole::Run,
        _ if !has_module => UnitRole::Shared,
        // A lock file shows that it is run.
        _ if found.listing.has_lock() => UnitRole::Run,
        // A file for sharing is usually above the units that include it, or is incomplete without them.
        (false, Some(true)) if !found.listing.has_module() => UnitRole::Shared,
        (_, Some(true)) => UnitRole::Unclear("the units below it include its file"),
        _ if is_complete => UnitRole::Run,
        (true, _) => UnitRole::Unclear("it is another unit's source, and cannot be evaluated on its own"),
        (false, _) => UnitRole::Unclear("other units include its file, which cannot be evaluated on its own"),
    }
}
