//! Reports the parts of root modules that the mirror does not cover.

use std::collections::HashSet;

use estate::{Basis, Guess, ModuleSource, Unfollowed};
use model::Modules;

use super::need::Choice;
use super::resolution::Resolution;
use super::root::ResolvedRoot;
use crate::context::Context;
use crate::error::Error;
use crate::event::Finding;
use crate::report::Item;
use crate::warning::{Advice, Warning};

/// Warns of what a set leaves out. Returns the failures that are not those of a need.
pub(crate) fn warn_of_omissions(context: &Context, set: &Resolution) -> Vec<Item> {
    let Context { config, events, .. } = context;
    let mut unlocked = set.roots.iter().map(|it| &it.root).filter(|root| root.lock.is_none());
    if let Some(first) = unlocked.find_map(estate::Root::first_remote_call).filter(|_| set.modules == Modules::None) {
        let text = format!(
            "module calls such as the one at {} are not followed, so providers that only those modules require \
                 are left out",
            first.place
        );
        let git = set.needs().any(|need| matches!(need.choice, Choice::Skipped) && need.range.git_source().is_some());
        events.warn(Warning::new(text, Advice::MirrorModules { git }));
    }
    set.warn_of_stale_locks(context);
    let failures = [set.failures(), report_gaps(context, &set.roots, false)].concat();
    if set.stored.is_empty() && !set.roots.is_empty() {
        for (label, place) in config.settings.unused_blocks(set.providers().iter()) {
            events.warn(format!("{place}: the set has no provider `{label}`, so this block has no effect"));
        }
    }
    failures
}

/// If all modules are to be mirrored, each gap is a failure. Otherwise it is a warning, and there are no items.
///
/// A source that is mirrored but cannot be served counts only `for_consumers`.
pub(crate) fn report_gaps(context: &Context, roots: &[ResolvedRoot], for_consumers: bool) -> Vec<Item> {
    context.events.warn_of(roots.iter().flat_map(|it| &it.root.guesses).filter_map(finding_of_guess));
    let gaps = roots.iter().flat_map(|root| root.gaps.iter().map(move |gap| (root, gap)));
    let gaps = gaps.filter(|(_, gap)| for_consumers || gap.is_unmirrored());
    if context.config.settings.modules == Modules::All {
        let mut seen = HashSet::new();
        let gaps = gaps.filter(|(it, gap)| seen.insert((&it.root.path, gap.to_string())));
        return gaps
            .map(|(it, gap)| Item { notes: vec![gap.place()], ..Item::of_root(it.name(), gap.clone()) })
            .collect();
    }
    context.events.warn_of(gaps.map(|(_, gap)| Finding {
        cause: gap.cause(),
        place: gap.place(),
        message: gap.into(),
    }));
    Vec::new()
}

/// `None` if the user has chosen the value, in a way that `init` will follow too.
fn finding_of_guess(guess: &Guess) -> Option<Finding> {
    let (advice, cause) = match &guess.basis {
        Basis::Default(variable) => (Advice::SetVariable, format!("default of {variable}")),
        Basis::UnusedFile { variable, .. } => (Advice::PassVariablesFile, format!("file with {variable}")),
        Basis::TestFolder => (Advice::NameTestFolder, "test folder".to_owned()),
        Basis::Environment | Basis::AutomaticFile(_) | Basis::TwoValues(_) => return None,
    };
    Some(Finding { cause, place: guess.place.to_string(), message: Warning::new(guess.to_string(), advice) })
}

/// Says that a root has a call that was not read, and how to get it read. `effect` completes a sentence about the root.
///
/// `None` if it has no such call, other than those that [`report_gaps`] reports.
pub(crate) fn unread_modules(context: &Context, resolved: &ResolvedRoot, effect: &str) -> Option<Finding> {
    let root = &resolved.root;
    let git_call = root.calls.iter().find(|call| matches!(call.source, ModuleSource::Git(_)));
    let (what, remedy) = if let Some(call) = git_call.or(root.calls.first()) {
        let remedy = match &call.source {
            ModuleSource::Local(_) => Err("pass its folder instead of one file"),
            _ if context.config.settings.modules != Modules::None => Ok(Advice::CheckStoreForModules),
            _ => Ok(Advice::ReadModules { git: git_call.is_some() }),
        };
        (format!("{} at {}", call.subject, call.place), remedy)
    } else if let Some(need) = resolved.modules().find(|need| need.error().is_some()) {
        let version = need.version().map(|version| format!(" {version}")).unwrap_or_default();
        let is_refused = matches!(need.error(), Some(Error::Refused(_)));
        (
            format!("{}{version}", need.address),
            if is_refused { Err("the settings refuse it") } else { Ok(Advice::PublishModule) },
        )
    } else {
        let (call, _) = root.skipped_calls.iter().find(|(_, reason)| *reason == Unfollowed::Direct)?;
        (format!("{} at {}", call.subject, call.place), Err("it is `direct`, so let `init` lock its providers"))
    };
    let (text, cause) =
        (format!("`{}` {effect}, because {what} was not read", root.name()), format!("{effect} {remedy:?}"));
    let message = remedy.map_or_else(|words| format!("{text}; {words}").into(), |advice| Warning::new(&text, advice));
    Some(Finding { cause, place: root.name(), message })
}
