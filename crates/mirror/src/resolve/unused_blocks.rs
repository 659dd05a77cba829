//! Finds the `provider` blocks of the settings that apply to nothing, which a typo in a label causes.

use model::UnusedBlock;

use super::resolution::Resolution;
use crate::context::Context;
use crate::error::{Error, Usage};

/// Fails for a pinned key that surely protects nothing, if the run `writes`. Any other such block gets a warning.
///
/// It does nothing until the calls of `set` have been followed.
pub(crate) fn check_blocks(context: &Context, set: &Resolution, writes: bool) -> Result<(), Error> {
    let config = &context.config;
    let mut providers = set.providers();
    if set.roots.is_empty() || set.has_calls_to_follow() || config.settings.unused_blocks(providers.iter()).is_empty() {
        return Ok(());
    }
    // The block may be for another part of the project, whose modules are not worth a download to find that out.
    let Ok(project) = (if config.has_named_settings { Ok(None) } else { Resolution::of_project(context) }) else {
        return Ok(());
    };
    if project.as_ref().is_some_and(|project| !is_complete(project)) {
        return Ok(());
    }
    providers.extend(project.iter().flat_map(Resolution::providers));
    // A file that is named may be shared with other projects.
    let is_certain = writes && !config.has_named_settings && is_complete(set);
    for UnusedBlock { label, place, pins_keys } in config.settings.unused_blocks(providers.iter()) {
        if pins_keys && is_certain {
            return Err(Usage::UnusedPin { label, place }.into());
        }
        context.events.warn(format!("{place}: the set has no provider `{label}`, so this block has no effect"));
    }
    Ok(())
}

fn is_complete(resolution: &Resolution) -> bool {
    resolution.unreadable.is_empty() && !resolution.own_roots().any(|it| it.root.is_incomplete())
}
