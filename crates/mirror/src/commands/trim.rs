//! `trim`: deletes packages from the cache.

use oci::{Access, Durability, Layout};

use crate::context::Context;
use crate::error::Error;
use crate::report::Report;

/// Keeps the most recently used packages, up to the limit, and all that has a tag.
pub async fn trim(context: &Context) -> Result<Report, Error> {
    let (config, mut report) = (&context.config, Report { freed: Some(oci::Freed::default()), ..Report::default() });
    let max_size = config.cache.max_size;
    if let Some(folder) = config.cache.folder().filter(|folder| Layout::exists(folder)) {
        let layout = config.cache.open(folder, config.mode.access(Access::Push), Durability::Cache)?;
        let (excess, subject) = (layout.excess(max_size)?, folder.display().to_string());
        let actions = Some("delete the least recently used packages").filter(|_| excess.blobs > 0);
        let trimmed =
            config.mode.perform(&context.events, &subject, actions.as_slice(), async { layout.trim(max_size) });
        report.freed = Some(trimmed.await.transpose()?.unwrap_or(excess));
    }
    Ok(report)
}
