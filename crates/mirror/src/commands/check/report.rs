//! What `check` reports in the same way against a store and against a set.

use std::collections::HashSet;

use model::Program;

use crate::config::Config;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::event::Finding;
use crate::report::{Item, Report, Status};
use crate::resolve::{Need, Resolution, ResolvedRoot, report_gaps, unread_modules, warn_of_skipped_calls};
use crate::warning::{Advice, Warning};

pub(super) fn migration_warning(config: &Config, root: &ResolvedRoot, need: &Need) -> Option<Warning> {
    let (program, writer) = (root.root.program, root.root.program.other());
    // Terraform itself does not read the file that a migration has kept.
    let is_others =
        need.needs_migration() || (need.is_provider() && root.root.has_kept_lock && root.root.names_terraform());

    // With `both`, every lock file is the other's for one of the two.
    let is_meant = program == Program::Tofu || config.programs.as_ref().is_none_or(|all| all.len() == 1);
    (is_others && is_meant).then(|| {
        let text = format!("the lock file was written by {writer}, and {program} would not keep all its versions");
        Warning::new(text, Advice::Migrate { writer, lock_for: config.lock_for(Program::Tofu) })
    })
}

/// `items` are those of the needs that the mirror is expected to have.
pub(super) fn report(context: &Context, resolution: &Resolution, mut items: Vec<Item>) -> Result<Report, Error> {
    let (Context { config, events, .. }, roots) = (context, &resolution.roots);
    items.extend(resolution.failures());
    items.extend(roots.iter().flat_map(|root| denied_calls(config, root)));
    items.extend(report_gaps(context, roots, true).into_iter().map(|item| item.with_status(Status::Unknown)));
    warn_of_skipped_calls(context, resolution);
    if items.is_empty() && (roots.is_empty() || config.settings.direct.is_empty()) {
        return Err(Usage::NoRootModules.into());
    }

    // A module that the mirror lacks is an item already.
    let unlocked = roots.iter().filter(|it| it.root.lock.is_none() && !it.root.has_failed_call);
    events.warn_of(
        unlocked.filter_map(|root| unread_modules(context, root, "has no lock file and may need more providers")),
    );
    let locked =
        roots.iter().filter(|it| it.root.lock.is_some() && it.root.has_direct_call() && it.root.calls.is_empty());
    events.warn_of(
        locked.filter_map(|root| unread_modules(context, root, "is checked only as far as its lock file goes")),
    );
    events.warn_of(roots.iter().flat_map(only_locked));

    let mut report = Report { is_by_root: true, ..Report::new(items) };
    // For both programs, a source that has a hostname is checked twice, and a root module may be in the set too.
    let mut seen = HashSet::new();
    report.items.retain(|it| seen.insert((it.name(), it.root.clone(), it.notes.clone(), it.status as u8)));
    context.scheduler.announce(&report.ordered().into_iter().cloned().collect::<Vec<_>>());
    Ok(report)
}

/// A ban shows in the call itself, so it counts even if modules are not followed.
fn denied_calls(config: &Config, root: &ResolvedRoot) -> Vec<Item> {
    let denied = |need: &Need| {
        let version = need.range.pinned()?;
        let rule = config.settings.admission.check_bans(&need.address, &version, None).err()?;
        Some(Item { version: Some(version), ..root.item(need, Status::Refused) }.with_error(rule))
    };
    root.modules().filter(|need| !need.is_mirrored()).filter_map(denied).collect()
}

/// The providers that only the lock file has, if a state that cannot be read may need them.
fn only_locked(root: &ResolvedRoot) -> Vec<Finding> {
    let (name, Some(reason)) = (root.name(), &root.root.state.unread) else { return Vec::new() };
    let finding = |Need { address, .. }: &Need| {
        let message = format!(
            "`{name}` has `{address}` only in its lock file, so that was not checked, but the state {reason} and may \
             still need it"
        );
        let cause = format!("only locked, and the state {reason}");
        Finding { cause, place: format!("{name} ({address})"), message: message.into() }
    };
    root.unused.iter().map(finding).collect()
}
