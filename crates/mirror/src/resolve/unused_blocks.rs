//! Finds the `provider` blocks of the settings that apply to nothing, which a typo in a label causes.

use model::{Program, ProviderAddress, UnusedBlock};

use super::resolution::Resolution;
use crate::config::Config;
use crate::context::Context;
use crate::error::{Error, Usage};

/// Fails for a pinned key that surely protects nothing, if the run `writes`. Any other such block gets a warning.
///
/// It does nothing until the calls of `set` have been followed.
pub(crate) fn check_blocks(context: &Context, set: &Resolution, writes: bool) -> Result<(), Error> {
    let config = &context.config;
    if set.roots.is_empty() || set.has_calls_to_follow() {
        return Ok(());
    }
    let mut providers = protected(config, set);
    if config.settings.unused_blocks(&providers).is_empty() {
        return Ok(());
    }
    // The block may be for another part of the project, whose modules are not worth a download to find that out.
    let Ok(project) = (if config.has_named_settings { Ok(None) } else { Resolution::of_project(context) }) else {
        return Ok(());
    };
    if project.as_ref().is_some_and(|project| !is_complete(project)) {
        return Ok(());
    }
    providers.extend(project.iter().flat_map(|project| protected(config, project)));
    // A file that is named may be shared with other projects, and these flags hide a part of this one.
    let is_narrowed = !config.excluded.for_sets.is_empty() || config.programs != config.settings.programs;
    let is_certain = writes && !config.has_named_settings && !is_narrowed && is_complete(set);
    for UnusedBlock { label, place, pins_keys, meant } in config.settings.unused_blocks(&providers) {
        if pins_keys && is_certain {
            return Err(Usage::UnusedPin { label, place }.into());
        }
        let question = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
        context
            .events
            .warn(format!("{place}: the set has no provider `{label}`, so this block has no effect{question}"));
    }
    Ok(())
}

/// The providers that count as a block's use. A counterpart's copy does not, if it is pinned and the installed one is not.
fn protected(config: &Config, set: &Resolution) -> Vec<ProviderAddress> {
    let (required, mut providers) = (set.required_addresses(), set.providers());
    let is_pinned = |provider: &ProviderAddress| !config.settings.policy(provider).signing_keys.is_empty();
    providers.retain(|provider| {
        let mut copies = Program::BOTH.into_iter().map(|program| provider.with_hostname(program.registry()));
        required.contains(&provider.clone().into()) || !is_pinned(provider) || copies.all(|copy| is_pinned(&copy))
    });
    providers
}

fn is_complete(resolution: &Resolution) -> bool {
    resolution.unreadable.is_empty() && !resolution.own_roots().any(|it| it.root.is_incomplete())
}
