//! Reports the parts of root modules that the mirror does not cover.

use std::collections::{BTreeSet, HashSet};

use estate::{Basis, Guess, ModuleSource, Unfollowed};
use model::Modules;

use super::resolution::Resolution;
use super::root::ResolvedRoot;
use crate::context::Context;
use crate::error::Error;
use crate::event::Finding;
use crate::report::Item;
use crate::warning::{Advice, Warning};

/// Warns of what a set leaves out. Returns the failures that are not those of a need.
pub(crate) fn warn_of_omissions(context: &Context, set: &Resolution) -> Vec<Item> {
    warn_of_skipped_calls(context, set);
    set.warn_of_stale_locks(context);
    [set.failures(), report_gaps(context, &set.roots, false)].concat()
}

/// Says in one line how many calls are not followed, if modules are turned off.
pub(crate) fn warn_of_skipped_calls(context: &Context, resolution: &Resolution) {
    let calls = resolution.own_roots().flat_map(|it| &it.root.calls).filter(|_| resolution.modules == Modules::None);
    let remote = calls.filter(|call| !matches!(call.source, ModuleSource::Local(_)));
    let places: BTreeSet<_> = remote.map(|call| (&call.place.file, call.place.line)).collect();
    let Some((file, line)) = places.first() else { return };
    let skipped = match places.len() {
        1 => format!("1 module call was skipped ({file}:{line})"),
        count => format!("{count} module calls were skipped (such as {file}:{line})"),
    };
    let text = format!("{skipped}, so those modules and the providers that only they require are left out");
    context.events.warn(Warning::new(text, Advice::MirrorModules));
}

/// If modules are to be mirrored, each gap is a failure. Otherwise it is a warning, and there are no items.
///
/// A source that is mirrored but cannot be served counts only `for_consumers`.
pub(crate) fn report_gaps(context: &Context, roots: &[ResolvedRoot], for_consumers: bool) -> Vec<Item> {
    context.events.warn_of(
        roots.iter().filter(|it| !it.root.is_counterpart).flat_map(|it| &it.root.guesses).filter_map(finding_of_guess),
    );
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
/// `None` if it has no such call, other than those that [`report_gaps`] and [`warn_of_skipped_calls`] report.
pub(crate) fn unread_modules(context: &Context, resolved: &ResolvedRoot, effect: &str) -> Option<Finding> {
    let root = &resolved.root;

    let (what, remedy) = if let Some(call) = root.calls.first() {
        let remedy = match &call.source {
            ModuleSource::Local(_) => Err("pass its folder instead of one file"),
            _ if context.config.settings.modules != Modules::None => Ok(Advice::CheckStoreForModules),
            _ => return None,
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
