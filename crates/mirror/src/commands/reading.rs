//! Reads the root modules for a command that only explains them, and so goes on without a module that it cannot read.

use std::sync::Arc;
use std::time::Duration;

use logins::Side;
use model::StoreLocation;
use oci::{Access, PullThrough};

use super::consult::server_for_modules;
use super::pipeline;
use crate::acquire::Acquirer;
use crate::context::Context;
use crate::error::Error;
use crate::event::Finding;
use crate::resolve::{Need, Purpose, Resolution, ResolvedRoot, Resolver, report_gaps};
use crate::sources::{Source, Store};

/// Follows the calls in `mirror`, and gives each provider without a lock entry the version that it would get from there.
pub(super) async fn read_through(context: &Context, mirror: Option<&StoreLocation>) -> Result<Resolution, Error> {
    let mut set = Resolution::read(context, &context.config.set_paths, Purpose::Check)?;
    if let Some(mirror) = mirror {
        match Source::open(context, Some(mirror), Side::OnlyRegistry) {
            Ok(source) => Box::pin(follow(context, mirror, source, &mut set)).await?,
            // A layout need not exist yet.
            Err(error) if !error.is_integrity() => context.events.warn(format!("the mirror cannot be read: {error}")),
            Err(error) => return Err(error),
        }
    }
    context.events.warn_of(set.roots.iter().filter_map(unread));
    let gaps = report_gaps(context, &set.roots, false);
    context.events.warn_of(gaps.iter().filter_map(|item| {
        let (error, place) = (item.error.as_ref()?, item.root.clone()?);
        Some(Finding { cause: error.shared_cause()?, place, message: error.to_string().into() })
    }));
    Ok(set)
}

async fn follow(context: &Context, mirror: &StoreLocation, source: Source, set: &mut Resolution) -> Result<(), Error> {
    let cache = Arc::new(pipeline::cache(context, Access::Push).optional());
    let server = server_for_modules(context, mirror, set).await;
    // What `tofumirror.lock` has is checked against that, so the registry need not be asked about it again.
    let remembered = match server.as_ref().unwrap_or(&source) {
        Source::Store(Store::Registry(registry)) if context.config.lock.is_some() => {
            let own = cache.clone();
            let open = move || own.staging().cloned().map_err(|error| std::io::Error::other(error).into());
            let answers = PullThrough::new(open, |_| ()).remembering(|_| ()).trusting_for(Duration::MAX);
            Some(Source::Store(Store::Registry(Box::new(registry.through(answers)))))
        }
        _ => None,
    };
    if let Some(remembered) = &remembered {
        Resolver::new(context, &Acquirer::new(context, &cache, remembered, None)).follow_calls(set).await?;
        let lock = context.config.lock.as_ref().expect("it is why the answers are trusted");
        let is_locked = |need: &Need| need.chosen().is_some_and(|it| lock.has_module(&need.address, &it.version));
        if !set.roots.iter().flat_map(ResolvedRoot::modules).filter(|need| need.is_mirrored()).all(is_locked) {
            *set = set.read_again(context)?;
        }
    }
    Resolver::new(context, &Acquirer::new(context, &cache, server.as_ref().unwrap_or(&source), None))
        .follow_calls(set)
        .await?;
    let providers =
        set.roots.iter_mut().flat_map(|it| &mut it.needs).filter(|it| it.is_provider() && it.fixed.is_none());
    Resolver::new(context, &Acquirer::new(context, &cache, &source, None)).choose(providers, false).await;
    Ok(())
}

fn unread(root: &ResolvedRoot) -> Option<Finding> {
    let failed = root.modules().find_map(|need| Some((need.address.to_string(), need.error()?.to_string())));
    let (module, cause) =
        failed.or_else(|| Some((root.root.first_remote_call()?.subject.clone(), "no mirror has it".to_owned())))?;
    let message = format!("what {module} requires in `{}` is not known, because {cause}", root.name());
    Some(Finding { cause, place: root.name(), message: message.into() })
}
