//! Reports the parts of root modules that the mirror does not cover.

use model::{ModuleSource, Modules};

use super::root::Root;
use crate::context::Context;
use crate::error::{Error, Gap, Unfollowed};
use crate::event::Finding;
use crate::report::Item;

/// With `--modules=all`, each gap is a failure. Otherwise it is a warning, and there are no items.
///
/// A source that no mirror can serve is still mirrored, so it counts only `for_consumers`.
pub(crate) fn report_gaps(context: &Context, roots: &[Root], for_consumers: bool) -> Vec<Item> {
    let gaps = roots.iter().flat_map(|root| gaps_of(root, for_consumers).map(move |gap| (root, gap)));
    if context.config.modules() == Modules::All {
        let mut seen = std::collections::HashSet::new();
        let gaps = gaps.filter(|(root, gap)| seen.insert((&root.path, gap.to_string())));
        return gaps.map(|(root, gap)| Item { notes: vec![gap.place()], ..Item::of_root(root.name(), gap) }).collect();
    }
    context.events.warn_of(gaps.map(|(_, gap)| {
        let message = gap.hint().map_or_else(|| gap.to_string(), |hint| format!("{gap}; {hint}"));
        Finding { cause: gap.cause(), place: gap.place(), message }
    }));
    Vec::new()
}

fn gaps_of(root: &Root, for_consumers: bool) -> impl Iterator<Item = Gap> {
    let skipped = root.skipped_calls.iter().filter(|(_, reason)| *reason != Unfollowed::Direct);
    let is_direct = root.skipped_calls.iter().any(|(call, reason)| call.depth == 0 && *reason == Unfollowed::Direct);
    let fixed_host = root.fixed_host.clone().filter(|_| for_consumers && !is_direct);
    skipped
        .map(|(call, reason)| Gap::Call { place: call.call.place.clone(), what: call.subject(), reason: *reason })
        .chain(root.doubts.iter().cloned().map(Gap::Doubt))
        .chain(fixed_host.map(|(place, host)| Gap::FixedHost {
            place,
            is_default: host == root.program.registry(),
            host,
        }))
}

/// Says that `root` has a call that was not read, and how to get it read. `effect` completes a sentence about the root.
///
/// `None` if it has no such call, other than those that [`report_gaps`] reports.
pub(crate) fn unread_modules(context: &Context, root: &Root, effect: &str) -> Option<Finding> {
    let git_call = root.calls.iter().find(|it| matches!(it.call.source, ModuleSource::Git(_)));
    let (what, remedy) = if let Some(call) = git_call.or(root.calls.first()) {
        let remedy = match &call.call.source {
            ModuleSource::Local(_) => "pass its folder instead of one file",
            _ if context.config.follows_modules() => "only `check --from` reads modules",
            ModuleSource::Git(_) => "pass `--modules=all` to read registry and git modules",
            _ => "pass `--modules` to read registry modules",
        };
        (format!("{} at {}", call.subject(), call.call.place), remedy)
    } else if let Some(module) = root.modules.iter().find(|module| module.outcome.is_err()) {
        let version = module.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        let remedy = match module.outcome {
            Err(Error::Refused(_)) => "the settings refuse it",
            _ => "publish it to the mirror with `--modules=all`",
        };
        (format!("{}{version}", module.address), remedy)
    } else {
        let (call, _) = root.skipped_calls.iter().find(|(_, reason)| *reason == Unfollowed::Direct)?;
        (format!("{} at {}", call.subject(), call.call.place), "it is `direct`, so let `init` lock its providers")
    };
    let message = format!("`{}` {effect}, because {what} was not read; {remedy}", root.name());
    Some(Finding { cause: format!("{effect} {remedy}"), place: root.name(), message })
}
